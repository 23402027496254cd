// Mutual information of pairs of features, from bit planes.
//
//     I(i; j) = H(i) + H(j) − H(i, j),    H(i, j) = Σ_ab table[n_ab],
//
// where n_ab = popcount(bits[a, :, i] & bits[b, :, j]) counts the samples with feature i at level
// a and feature j at level b, and table[k] is −(k/n)·ln(k/n) as an integer. Integer sums are exact,
// so the result does not depend on the order of anything. With three levels on both sides, four
// counts and the margins give all nine.
//
// A block owns a TILE × TILE tile of one fold's pairs. A thread owns one column of it and DEPTH
// rows, which it takes a few at a time so that several blocks share a multiprocessor's registers.
// A warp's columns are neighbours and its rows are the same, so a load of the right side is
// coalesced, and one of the left side is a broadcast.

constexpr int TILE = 64;
constexpr int DEPTH = TILE * TILE / BLOCK;
constexpr int AT_ONCE = 4;
constexpr int TABLE_ON_CHIP = 1024;  // a longer table is read from global memory

// One fold's planes.
struct Side {
    const uint64* bits;  // (n_levels, n_words, n_features)
    const int* counts;   // (n_levels, n_features)
    int n_levels, n_words, n_features;

    __device__ Side fold(int64 f) const {
        const int64 skipped = f * n_levels * n_features;
        return {bits + skipped * n_words, counts + skipped, n_levels, n_words, n_features};
    }
    // Threads past the edge repeat the last feature, and their results are dropped.
    __device__ int within(int feature) const { return min(feature, n_features - 1); }
    __device__ uint64 mask(int level, int word, int feature) const {
        return (bits + int64(level * n_words + word) * n_features)[within(feature)];
    }
    __device__ int count(int level, int feature) const {
        return (counts + int64(level) * n_features)[within(feature)];
    }
};

// Where a block's tile lies, and the thread's part of it.
struct Place {
    int64 fold;
    int top, start, row, column;  // 64-bit positions would spill registers

    __device__ Place(int64 n_rows, int64 n_columns) {
        const unsigned n_down = (n_rows + TILE - 1) / TILE, n_across = (n_columns + TILE - 1) / TILE;
        fold = blockIdx.x / n_across / n_down;
        top = blockIdx.x / n_across % n_down * TILE;
        start = blockIdx.x % n_across * TILE;
        row = top + threadIdx.x / TILE * DEPTH;
        column = start + threadIdx.x % TILE;
    }
};

// Every thread of the block must call this.
__device__ inline const int64* stage_table(const int64* table, int64 length) {
    __shared__ int64 staged[TABLE_ON_CHIP];
    if (length > TABLE_ON_CHIP) return table;
    for (int k = threadIdx.x; k < length; k += BLOCK) staged[k] = table[k];
    __syncthreads();
    return staged;
}

// H(i, j) for the features i from `row` on, and j = `column`.
template <int N_ROWS>
__device__ inline void sum_all_cells(
    const Side& left, const Side& right, const int64* table, int row, int column, int64 (&joint)[N_ROWS]
) {
#pragma unroll
    for (int k = 0; k < N_ROWS; ++k) joint[k] = 0;
    for (int b = 0; b < right.n_levels; ++b) {
        if (right.count(b, column) == 0) continue;
        for (int a = 0; a < left.n_levels; ++a) {
            int cell[N_ROWS] = {};
#pragma unroll 1
            for (int word = 0; word < left.n_words; ++word) {
                const uint64 mask = right.mask(b, word, column);
#pragma unroll
                for (int k = 0; k < N_ROWS; ++k) cell[k] += __popcll(left.mask(a, word, row + k) & mask);
            }
#pragma unroll
            for (int k = 0; k < N_ROWS; ++k) joint[k] += table[cell[k]];
        }
    }
}

// The same joint entropies, for three levels on both sides.
template <int N_ROWS>
__device__ inline void sum_nine_cells(
    const Side& left, const Side& right, const int64* table, int row, int column, int64 (&joint)[N_ROWS]
) {
    int n00[N_ROWS] = {}, n01[N_ROWS] = {}, n10[N_ROWS] = {}, n11[N_ROWS] = {};
#pragma unroll 1
    for (int word = 0; word < left.n_words; ++word) {
        const uint64 b0 = right.mask(0, word, column), b1 = right.mask(1, word, column);
#pragma unroll
        for (int k = 0; k < N_ROWS; ++k) {
            const uint64 a0 = left.mask(0, word, row + k), a1 = left.mask(1, word, row + k);
            n00[k] += __popcll(a0 & b0);
            n01[k] += __popcll(a0 & b1);
            n10[k] += __popcll(a1 & b0);
            n11[k] += __popcll(a1 & b1);
        }
    }
    const int column0 = right.count(0, column), column1 = right.count(1, column);
#pragma unroll
    for (int k = 0; k < N_ROWS; ++k) {
        const int n02 = left.count(0, row + k) - n00[k] - n01[k];
        const int n12 = left.count(1, row + k) - n10[k] - n11[k];
        const int n20 = column0 - n00[k] - n10[k], n21 = column1 - n01[k] - n11[k];
        const int n22 = left.count(2, row + k) - n20 - n21;
        joint[k] = table[n00[k]] + table[n01[k]] + table[n02] + table[n10[k]] + table[n11[k]] +
                   table[n12] + table[n20] + table[n21] + table[n22];
    }
}

template <bool THREE_LEVELS, int N_ROWS>
__device__ inline void joint_entropies(
    const Side& left, const Side& right, const int64* table, int row, int column, int64 (&joint)[N_ROWS]
) {
    if constexpr (THREE_LEVELS) {
        sum_nine_cells(left, right, table, row, column, joint);
    } else {
        sum_all_cells(left, right, table, row, column, joint);
    }
}

// Convert information to nats. ROUNDING_UNITS or less reads as zero.
template <typename Real>
__device__ inline Real in_nats(int64 units) {
    return units > ROUNDING_UNITS ? Real(units) * Real(UNIT) : Real(0);
}

// Some rows of one set of planes against itself. A thread owns one pair, which suits a few rows.
template <typename Real, bool THREE_LEVELS>
__global__ void __launch_bounds__(BLOCK) information_rows(
    const uint64* __restrict__ bits,     // in  (folds, n_levels, n_words, n_features)
    const int* __restrict__ counts,      // in  (folds, n_levels, n_features)
    const int64* __restrict__ entropy,   // in  (folds, n_features)
    const int64* __restrict__ tables,    // in  (folds, table_length)
    const int64* __restrict__ features,  // in  (folds, n_rows)
    int64 n_levels,
    int64 n_words,
    int64 n_rows,
    int64 n_features,
    int64 table_length,
    Real* __restrict__ result  // out (folds, n_rows, n_features)
) {
    const unsigned n_strips = (n_features + BLOCK - 1) / BLOCK, line = blockIdx.x / n_strips;
    const int64 fold = line / unsigned(n_rows);
    const int row = features[line], column = blockIdx.x % n_strips * BLOCK + threadIdx.x;
    if (column >= n_features) return;
    const Side side = Side{bits, counts, int(n_levels), int(n_words), int(n_features)}.fold(fold);
    entropy += fold * n_features;

    int64 joint[1];
    joint_entropies<THREE_LEVELS>(side, side, tables + fold * table_length, row, column, joint);
    result[line * n_features + column] = in_nats<Real>(entropy[row] + entropy[column] - joint[0]);
}

// When both sides are the same (`symmetric`), tiles below the diagonal are not computed: the tile
// above writes them too, transposed through shared memory so that both writes are coalesced.
template <typename Real, bool THREE_LEVELS>
__global__ void __launch_bounds__(BLOCK, 3) information(
    const uint64* __restrict__ left_bits,     // in  (folds, left_levels, n_words, n_rows)
    const int* __restrict__ left_counts,      // in  (folds, left_levels, n_rows)
    const int64* __restrict__ left_entropy,   // in  (folds, n_rows)
    const uint64* __restrict__ right_bits,    // in  (folds, right_levels, n_words, n_columns)
    const int* __restrict__ right_counts,     // in  (folds, right_levels, n_columns)
    const int64* __restrict__ right_entropy,  // in  (folds, n_columns)
    const int64* __restrict__ tables,         // in  (folds, table_length)
    int64 left_levels,
    int64 right_levels,
    int64 n_words,
    int64 n_rows,
    int64 n_columns,
    int64 table_length,
    int64 symmetric,
    Real* __restrict__ result  // out (folds, n_rows, n_columns)
) {
    __shared__ Real mirror[TILE][TILE + 1];  // the extra column spreads a column over the banks
    const Place at(n_rows, n_columns);
    if (symmetric && at.start < at.top) return;
    const Side left =
        Side{left_bits, left_counts, int(left_levels), int(n_words), int(n_rows)}.fold(at.fold);
    const Side right =
        Side{right_bits, right_counts, int(right_levels), int(n_words), int(n_columns)}.fold(at.fold);
    const int64* table = stage_table(tables + at.fold * table_length, table_length);
    result += at.fold * n_rows * n_columns;

    const int lane = at.column - at.start, first = at.row - at.top;
    const int stop = at.column < n_columns ? min(at.row + DEPTH, int(n_rows)) : 0;
    const int64 entropy = right_entropy[at.fold * n_columns + right.within(at.column)];
    for (int row = at.row; row < stop; row += AT_ONCE) {
        int64 joint[AT_ONCE];
        joint_entropies<THREE_LEVELS>(left, right, table, row, at.column, joint);
#pragma unroll
        for (int k = 0; k < AT_ONCE; ++k) {
            if (row + k >= stop) continue;
            const Real nats = in_nats<Real>(left_entropy[at.fold * n_rows + row + k] + entropy - joint[k]);
            result[(row + k) * n_columns + at.column] = mirror[row + k - at.top][lane] = nats;
        }
    }

    if (!symmetric || at.start == at.top) return;
    __syncthreads();
    // A tile above the diagonal has all its rows, so every `lane` is in range.
    for (int k = first; k < first + DEPTH && at.start + k < n_columns; ++k) {
        result[(at.start + k) * n_columns + at.top + lane] = mirror[lane][k];
    }
}

// The sum of H(i, j) over each tile. A tile above the diagonal counts twice, and one below as zero.
template <bool THREE_LEVELS>
__global__ void __launch_bounds__(BLOCK, 3) joint_entropy_sum(
    const uint64* __restrict__ bits,   // in  (folds, n_levels, n_words, n_features)
    const int* __restrict__ counts,    // in  (folds, n_levels, n_features)
    const int64* __restrict__ tables,  // in  (folds, table_length)
    int64 n_levels,
    int64 n_words,
    int64 n_features,
    int64 table_length,
    int64* __restrict__ totals  // in and out (blocks), zero on entry
) {
    const Place at(n_features, n_features);
    if (at.start < at.top) return;
    const Side side = Side{bits, counts, int(n_levels), int(n_words), int(n_features)}.fold(at.fold);
    const int64* table = stage_table(tables + at.fold * table_length, table_length);

    const int stop = at.column < n_features ? min(at.row + DEPTH, int(n_features)) : 0;
    int64 total = 0;
    for (int row = at.row; row < stop; row += AT_ONCE) {
        int64 joint[AT_ONCE];
        joint_entropies<THREE_LEVELS>(side, side, table, row, at.column, joint);
#pragma unroll
        for (int k = 0; k < AT_ONCE; ++k) total += row + k < stop ? joint[k] : 0;
    }
    total = block_sum(total);
    if (threadIdx.x == 0) totals[blockIdx.x] = at.start == at.top ? total : 2 * total;
}
