// Placed before every kernel file. NVRTC has no standard headers, so nothing is included.
//
// Every grid is one-dimensional, with BLOCK threads a block. Every array is C-contiguous, and every
// scalar parameter is an int64 or a double.
// The launcher defines BLOCK, UNIT and ROUNDING_UNITS. Offsets are 64-bit, since 46,341² overflows
// an int.

typedef long long int64;
typedef unsigned long long uint64;
typedef unsigned char uint8;

[[maybe_unused]] constexpr int WARP = 32;
[[maybe_unused]] constexpr unsigned WHOLE_WARP = 0xffffffffu;

__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }

__device__ inline int64 thread_number() { return int64(blockIdx.x) * BLOCK + threadIdx.x; }

// Combine one value from each lane of a warp. All lanes must call it, and all get the same result.
template <typename T, typename Combine>
__device__ inline T across_warp(T value, Combine combine) {
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        value = combine(value, __shfl_xor_sync(WHOLE_WARP, value, distance));
    }
    return value;
}

// The functions below involve the whole block, so every one of its threads must call them.

// Combine one value from each thread. All threads get the same result, to the bit.
template <typename T, typename Combine>
__device__ inline T across_block(T value, Combine combine) {
    __shared__ T by_warp[BLOCK / WARP];
    value = across_warp(value, combine);
    __syncthreads();  // the previous call has finished reading `by_warp`
    if (threadIdx.x % WARP == 0) by_warp[threadIdx.x / WARP] = value;
    __syncthreads();
    value = by_warp[0];
    for (int warp = 1; warp < BLOCK / WARP; ++warp) value = combine(value, by_warp[warp]);
    return value;
}

template <typename T>
__device__ inline T block_sum(T value) {
    return across_block(value, [](T a, T b) { return a + b; });
}

template <typename T>
__device__ inline T block_min(T value) {
    return across_block(value, [](T a, T b) { return b < a ? b : a; });
}

template <typename T>
__device__ inline T block_max(T value) {
    return across_block(value, [](T a, T b) { return b > a ? b : a; });
}

struct Tally {
    int before;  // the sum of the counts of the lower threads
    int total;
};

// Add up one count from each thread. The caller must put a barrier between two calls.
__device__ inline Tally block_tally(int count) {
    __shared__ int by_warp[BLOCK / WARP];
    int before = 0;
    for (int distance = 1; distance < WARP; distance *= 2) {
        const int other = __shfl_xor_sync(WHOLE_WARP, count, distance);
        if (threadIdx.x & distance) before += other;
        count += other;
    }
    if (threadIdx.x % WARP == 0) by_warp[threadIdx.x / WARP] = count;
    __syncthreads();
    int total = 0;
    for (unsigned warp = 0; warp < BLOCK / WARP; ++warp) {
        if (warp < threadIdx.x / WARP) before += by_warp[warp];
        total += by_warp[warp];
    }
    return {before, total};
}
