// One block solves a small symmetric system Ax = b, as A = UᵀD⁻¹U with D the diagonal of U.
//
// There is no pivoting, since the callers' systems are positive definite. A singular one gives
// infinity or NaN. Row r of U needs only the rows above it,
//
//     U[r, c] = A[r, c] − Σ_{p < r} U[p, r]·U[p, c] / D[p],
//
// so its entries are found side by side, with one barrier a row. Treating b as a last column of A
// does the forward substitution on the way.

constexpr int LARGEST_SYSTEM_ON_CHIP = 96;

// The upper triangle of A with b beside it, row after row.
struct SymmetricSystem {
    double* entries;
    int size;

    __host__ __device__ static constexpr int64 n_entries(int64 size) { return size * (size + 3) / 2; }

    // `room` is global memory, which is used only if the system does not fit on the chip.
    __device__ SymmetricSystem(int size, double* room) : size(size) {
        __shared__ double on_chip[n_entries(LARGEST_SYSTEM_ON_CHIP)];
        entries = size <= LARGEST_SYSTEM_ON_CHIP ? on_chip : room;
    }

    // A system that stays in global memory whatever its size, for another block to read.
    __device__ SymmetricSystem(double* entries, int size) : entries(entries), size(size) {}

    // Its valid indices run from r to `size`, where b is.
    __device__ double* row(int r) const { return entries + int64(r) * (2 * size + 1 - r) / 2; }

    // Set entry (r, c) to entry(r, c), with a warp to a row.
    template <typename Entry>
    __device__ void fill(Entry entry) const {
        for (int r = threadIdx.x / WARP; r < size; r += BLOCK / WARP) {
            for (int c = r + threadIdx.x % WARP; c <= size; c += WARP) row(r)[c] = entry(r, c);
        }
    }

    // Afterwards the diagonal holds 1/D, and the last column D·x.
    __device__ void solve() const {
        for (int r = 0; r < size; ++r) {
            __syncthreads();
            for (int c = r + threadIdx.x; c <= size; c += BLOCK) {
                double value = row(r)[c];
                const double* above = entries;
#pragma unroll 8
                for (int p = 0; p < r; ++p) {
                    value = fma(-above[r] * above[p], above[c], value);
                    above += size - p;
                }
                row(r)[c] = c == r ? 1 / value : value;
            }
        }
        for (int c = size - 1; c >= 0; --c) {
            __syncthreads();
            for (int r = threadIdx.x; r < c; r += BLOCK) row(r)[size] -= row(r)[c] * solution(c);
        }
    }

    __device__ double solution(int r) const { return row(r)[size] * row(r)[r]; }
};
