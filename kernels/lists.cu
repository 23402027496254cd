// Mutual information of pairs of features, from lists of levels.
//
//     I(i; j) = H(i) + H(j) − H(i, j),    H(i, j) = Σ_ab table[n_ab],
//
// as in information.cu. Level 0 of a feature is not listed. So only the cells with a > 0 and b > 0
// are counted, at the cost of the samples that both features list, and the margins give the rest.
// The left side is k features of each fold, each with a list of rows for each level. The right side
// is m features, with a list for each row of the cells (b − 1)·m + j that it adds to.

// The right side is made by a counting sort, which needs no memory beyond its result. A block takes
// one list. This kernel counts each sample's cells.
extern "C" __global__ void __launch_bounds__(BLOCK, 2) count_by_sample(
    const int64* __restrict__ starts,   // in  (all lists + 1)
    const int* __restrict__ rows,       // in  (entries)
    const int64* __restrict__ numbers,  // in  (n_folds, m, n_listed): the number of each list
    int64 m,
    int64 n_listed,
    int64 n_samples,
    int* __restrict__ lengths  // in and out (n_folds, n_samples), zero on entry
) {
    const int64 number = numbers[blockIdx.x], fold = blockIdx.x / (m * n_listed);
    for (int64 entry = starts[number] + threadIdx.x; entry < starts[number + 1]; entry += BLOCK) {
        atomicAdd(&lengths[fold * n_samples + rows[entry]], 1);
    }
}

// Each sample's list is filled from its end. The order within it depends on scheduling, but no
// result does, since `count_cells` only adds integers.
extern "C" __global__ void __launch_bounds__(BLOCK) fill_by_sample(
    const int64* __restrict__ starts,   // in  (all lists + 1)
    const int* __restrict__ rows,       // in  (entries)
    const int64* __restrict__ numbers,  // in  (n_folds, m, n_listed)
    int64 m,
    int64 n_listed,
    int64 n_samples,
    int* __restrict__ lengths,                // in and out (n_folds, n_samples), zero on exit
    const int64* __restrict__ sample_starts,  // in  (n_folds·n_samples + 1)
    int* __restrict__ sample_cells            // out (entries)
) {
    const int64 number = numbers[blockIdx.x], fold = blockIdx.x / (m * n_listed);
    const int cell = blockIdx.x % n_listed * m + blockIdx.x / n_listed % m;
    for (int64 entry = starts[number] + threadIdx.x; entry < starts[number + 1]; entry += BLOCK) {
        const int64 sample = fold * n_samples + rows[entry];
        sample_cells[sample_starts[sample] + atomicAdd(&lengths[sample], -1) - 1] = cell;
    }
}

// A *line* is one listed level of one left feature. `n_shares` blocks share out its rows, a warp
// takes one row at a time, and its lanes take that row's cells, which all differ.
extern "C" __global__ void __launch_bounds__(BLOCK) count_cells(
    const int64* __restrict__ starts,         // in  (all lists + 1)
    const int* __restrict__ rows,             // in  (entries)
    const int64* __restrict__ lines,          // in  (n_folds, n_lines): the number of each one's list
    const int* __restrict__ repeats,          // in  (n_folds, n_samples)
    const int64* __restrict__ sample_starts,  // in  (n_folds·n_samples + 1)
    const int* __restrict__ sample_cells,     // in  (entries)
    int64 n_lines,
    int64 n_shares,
    int64 n_samples,
    int64 n_cells,
    int* __restrict__ cells  // in and out (n_folds, n_lines, n_cells), zero on entry
) {
    const int64 line = blockIdx.x / n_shares, fold = line / n_lines, n_warps = n_shares * BLOCK / WARP;
    const int64 warp = thread_number() / WARP % n_warps, stop = starts[lines[line] + 1];
    cells += line * n_cells;
    for (int64 entry = starts[lines[line]] + warp; entry < stop; entry += n_warps) {
        const int64 sample = fold * n_samples + rows[entry], end = sample_starts[sample + 1];
        for (int64 e = sample_starts[sample] + threadIdx.x % WARP; e < end; e += WARP) {
            atomicAdd(&cells[sample_cells[e]], repeats[sample]);
        }
    }
}

// Turn the counted cells into information. A thread owns one pair.
extern "C" __global__ void __launch_bounds__(BLOCK) sum_cells(
    const int* __restrict__ cells,         // in  (n_folds, k, left_levels − 1, right_levels − 1, m)
    const int* __restrict__ left_counts,   // in  (n_folds, left_levels, k)
    const int* __restrict__ right_counts,  // in  (n_folds, right_levels, m)
    const int64* __restrict__ tables,      // in  (n_folds, table_length)
    int64 n_folds,
    int64 k,
    int64 m,
    int64 left_levels,
    int64 right_levels,
    int64 table_length,
    double* __restrict__ result  // out (n_folds, k, m)
) {
    const int64 own = thread_number(), left = own / m, fold = left / k, j = own % m;
    if (fold >= n_folds) return;
    const int64* table = tables + fold * table_length;
    const int64 line_length = (right_levels - 1) * m;
    cells += left * (left_levels - 1) * line_length + j;
    left_counts += fold * left_levels * k + left % k;
    right_counts += fold * right_levels * m + j;

    int64 joint = 0, margins = table[left_counts[0]] + table[right_counts[0]];
    int both_unlisted = right_counts[0];
    for (int a = 1; a < left_levels; ++a) {
        int with_unlisted = left_counts[a * k];
        for (int b = 1; b < right_levels; ++b) {
            const int cell = cells[(a - 1) * line_length + (b - 1) * m];
            joint += table[cell];
            with_unlisted -= cell;
        }
        joint += table[with_unlisted];
        margins += table[left_counts[a * k]];
        both_unlisted -= with_unlisted;
    }
    for (int b = 1; b < right_levels; ++b) {
        int with_unlisted = right_counts[b * m];
        for (int a = 1; a < left_levels; ++a) with_unlisted -= cells[(a - 1) * line_length + (b - 1) * m];
        joint += table[with_unlisted];
        margins += table[right_counts[b * m]];
    }
    const int64 units = margins - joint - table[both_unlisted];
    result[own] = units > ROUNDING_UNITS ? units * UNIT : 0.0;
}
