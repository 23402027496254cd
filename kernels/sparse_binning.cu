// From sparse values to lists of levels, for many folds in one launch.
//
// A thread owns one column of one fold, and reads only its stored entries. An entry counts as often
// as the fold repeats its row, and all the fold's other rows are zero.

constexpr int MAX_LEVELS = 64;

// Add a value to an ascending list of distinct ones, `stride` apart, whose first is no greater.
// Returns the list's new length.
__device__ inline int insert_distinct(double value, double* list, int length, int64 stride) {
    int place = length;
    while (list[(place - 1) * stride] > value) --place;
    if (list[(place - 1) * stride] == value) return length;
    for (int rank = length; rank > place; --rank) list[rank * stride] = list[(rank - 1) * stride];
    list[place * stride] = value;
    return length + 1;
}

// As `summarize` in binning.cu.
extern "C" __global__ void summarize_sparse(
    const int64* __restrict__ starts,  // in  (n_features + 1)
    const int* __restrict__ rows,      // in  (entries)
    const uint8* __restrict__ bytes,   // in  (entries) of `type`
    int64 type,
    const int* __restrict__ repeats,  // in  (n_folds, n_samples)
    const int* __restrict__ sizes,    // in  (n_folds)
    int64 n_folds,
    int64 n_samples,
    int64 n_features,
    int64 n_distinct,
    double* __restrict__ distinct,   // in and out (n_folds, n_distinct, n_features), +inf on entry
    double* __restrict__ greatest,   // out (n_folds, n_features)
    double* __restrict__ means,      // out (n_folds, n_features)
    double* __restrict__ deviations  // out (n_folds, n_features)
) {
    const int64 own = thread_number(), fold = own / n_features, feature = own % n_features;
    if (fold >= n_folds) return;
    const StoredValues values = {bytes, type};
    const int64 start = starts[feature], stop = starts[feature + 1];
    repeats += fold * n_samples;
    distinct += fold * n_distinct * n_features + feature;

    int n_zeros = sizes[fold];
    for (int64 e = start; e < stop; ++e) n_zeros -= repeats[rows[e]];
    // The zeros are one more value, with many repeats.
    const auto for_each_present = [&](auto visit) {
        if (n_zeros > 0) visit(0.0, n_zeros);
        for (int64 e = start; e < stop; ++e) {
            const double value = values[e];
            const int count = repeats[rows[e]];
            if (count > 0 && value == value) visit(value, count);
        }
    };

    double low = infinity(), high = -infinity();
    int n_present = 0;
    for_each_present([&](double value, int count) {
        low = fmin(low, value), high = fmax(high, value), n_present += count;
    });
    const double half = high / 2 - low / 2, half_range = half > 0 ? half : 1.0;
    const double divisor = n_present > 0 ? n_present : 1;

    double mean = 0, squares = 0;
    int n_found = 1;
    distinct[0] = low;
    for_each_present([&](double value, int count) {
        mean += count * ((value / 2 - low / 2) / half_range);
        if (n_found < n_distinct) n_found = insert_distinct(value, distinct, n_found, n_features);
    });
    mean /= divisor;
    for_each_present([&](double value, int count) {
        const double offset = (value / 2 - low / 2) / half_range - mean;
        squares += count * offset * offset;
    });
    greatest[own] = high;
    means[own] = mean;
    deviations[own] = sqrt(squares / divisor);
}

// The number of cuts, `stride` apart, below a value.
__device__ inline int level_of(double value, const double* cuts, int n_cuts, int64 stride) {
    int level = 0;
    for (int k = 0; k < n_cuts; ++k) level += value > cuts[k * stride];
    return level;
}

// Count each level's samples and entries. NaN joins the commonest level, the lowest of equals.
extern "C" __global__ void count_levels(
    const int64* __restrict__ starts,  // in  (n_features + 1)
    const int* __restrict__ rows,      // in  (entries)
    const uint8* __restrict__ bytes,   // in  (entries) of `type`
    int64 type,
    const int* __restrict__ repeats,  // in  (n_folds, n_samples)
    const double* __restrict__ cuts,  // in  (n_folds, n_cuts, n_features); n_cuts < MAX_LEVELS
    int64 n_folds,
    int64 n_samples,
    int64 n_features,
    int64 n_cuts,
    const int* __restrict__ sizes,  // in  (n_folds)
    int* __restrict__ counts,       // out (n_folds, n_cuts + 1, n_features), zero's level first
    int64* __restrict__ lengths,    // out (1 + n_folds·n_features·n_cuts), from the second on
    int* __restrict__ commonest     // out (n_folds, n_features)
) {
    const int64 own = thread_number(), fold = own / n_features, feature = own % n_features;
    if (fold >= n_folds) return;
    const StoredValues values = {bytes, type};
    repeats += fold * n_samples;
    cuts += fold * n_cuts * n_features + feature;
    counts += fold * (n_cuts + 1) * n_features + feature;

    int n_rows[MAX_LEVELS + 1] = {}, n_entries[MAX_LEVELS + 1] = {}, n_zeros = sizes[fold];
    for (int64 e = starts[feature]; e < starts[feature + 1]; ++e) {
        const double value = values[e];
        const int count = repeats[rows[e]];
        const int level = value == value ? level_of(value, cuts, n_cuts, n_features) : MAX_LEVELS;
        n_rows[level] += count;
        n_entries[level] += count > 0;
        n_zeros -= count;
    }
    const int of_zero = level_of(0.0, cuts, n_cuts, n_features);
    n_rows[of_zero] += n_zeros;
    int joined = 0;
    for (int level = 1; level <= n_cuts; ++level) {
        if (n_rows[level] > n_rows[joined]) joined = level;
    }
    n_rows[joined] += n_rows[MAX_LEVELS];
    n_entries[joined] += n_entries[MAX_LEVELS];

    commonest[own] = joined;
    counts[0] = n_rows[of_zero];
    for (int k = 0; k < n_cuts; ++k) {
        counts[(k + 1) * n_features] = n_rows[k + (k >= of_zero)];
        lengths[1 + own * n_cuts + k] = n_entries[k + (k >= of_zero)];
    }
}

// List the rows of every level but that of zero.
extern "C" __global__ void fill_lists(
    const int64* __restrict__ starts,  // in  (n_features + 1)
    const int* __restrict__ rows,      // in  (entries)
    const uint8* __restrict__ bytes,   // in  (entries) of `type`
    int64 type,
    const int* __restrict__ repeats,  // in  (n_folds, n_samples)
    const double* __restrict__ cuts,  // in  (n_folds, n_cuts, n_features)
    int64 n_folds,
    int64 n_samples,
    int64 n_features,
    int64 n_cuts,
    const int* __restrict__ commonest,  // in  (n_folds, n_features)
    int64* __restrict__ ends,           // in and out (n_folds, n_features, n_cuts): each list's start
    int* __restrict__ listed            // out
) {
    const int64 own = thread_number(), fold = own / n_features, feature = own % n_features;
    if (fold >= n_folds) return;
    const StoredValues values = {bytes, type};
    repeats += fold * n_samples;
    cuts += fold * n_cuts * n_features + feature;
    ends += own * n_cuts;

    const int of_zero = level_of(0.0, cuts, n_cuts, n_features);
    for (int64 e = starts[feature]; e < starts[feature + 1]; ++e) {
        const double value = values[e];
        const int level = value == value ? level_of(value, cuts, n_cuts, n_features) : commonest[own];
        if (level != of_zero && repeats[rows[e]] > 0) listed[ends[level - (level > of_zero)]++] = rows[e];
    }
}
