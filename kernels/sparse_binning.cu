// From sparse values to lists of levels, for many folds in one launch.
//
// A warp owns one column of one fold, and reads only its stored entries, WARP neighbours at a time.
// An entry counts as often as the fold repeats its row, and all the fold's other rows are zero.

constexpr int MAX_LEVELS = 64;

template <typename T>
__device__ inline T sum_of_lanes(T value) {
    return across_warp(value, [](T a, T b) { return a + b; });
}

__device__ inline double least_of_lanes(double value) {
    return across_warp(value, [](double a, double b) { return b < a ? b : a; });
}

// The statistics of `summarize` in binning.cu, for sparse columns.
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
    const int64 own = thread_number() / WARP, fold = own / n_features, feature = own % n_features;
    if (fold >= n_folds) return;
    const StoredValues values = {bytes, type};
    const int lane = threadIdx.x % WARP;
    const int64 first = starts[feature] + lane, stop = starts[feature + 1];
    repeats += fold * n_samples;
    distinct += fold * n_distinct * n_features + feature;

    int n_stored = 0;
    for (int64 e = first; e < stop; e += WARP) n_stored += repeats[rows[e]];
    const int n_zeros = sizes[fold] - sum_of_lanes(n_stored);
    // Visit this lane's share of the values. The zeros are one more value, with many repeats.
    const auto for_each_present = [&](auto visit) {
        if (lane == 0 && n_zeros > 0) visit(0.0, n_zeros);
        for (int64 e = first; e < stop; e += WARP) {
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
    low = least_of_lanes(low);
    high = -least_of_lanes(-high);
    const double half = high / 2 - low / 2, half_range = half > 0 ? half : 1.0;
    const double divisor = max(sum_of_lanes(n_present), 1);

    double mean = 0, squares = 0;
    for_each_present([&](double value, int count) {
        mean += count * ((value / 2 - low / 2) / half_range);
    });
    mean = sum_of_lanes(mean) / divisor;
    for_each_present([&](double value, int count) {
        const double offset = (value / 2 - low / 2) / half_range - mean;
        squares += count * offset * offset;
    });
    squares = sum_of_lanes(squares);

    // Each further distinct value takes a pass, which finds the least above the previous one.
    double previous = low;
    for (int rank = 1; rank < n_distinct && previous < high; ++rank) {
        double next = high;
        for_each_present([&](double value, int) {
            if (value > previous) next = fmin(next, value);
        });
        previous = least_of_lanes(next);
        if (lane == 0) distinct[rank * n_features] = previous;
    }
    if (lane > 0) return;
    distinct[0] = low;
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
    const int64 own = thread_number() / WARP, fold = own / n_features, feature = own % n_features;
    if (fold >= n_folds) return;
    const StoredValues values = {bytes, type};
    repeats += fold * n_samples;
    cuts += fold * n_cuts * n_features + feature;
    counts += fold * (n_cuts + 1) * n_features + feature;

    const int lane = threadIdx.x % WARP, of_nan = n_cuts + 1;
    int n_rows[MAX_LEVELS + 1] = {}, n_entries[MAX_LEVELS + 1] = {};
    for (int64 e = starts[feature] + lane; e < starts[feature + 1]; e += WARP) {
        const double value = values[e];
        const int count = repeats[rows[e]];
        const int level = value == value ? level_of(value, cuts, n_cuts, n_features) : of_nan;
        n_rows[level] += count;
        n_entries[level] += count > 0;
    }
    int n_zeros = sizes[fold];
    for (int level = 0; level <= of_nan; ++level) {
        n_rows[level] = sum_of_lanes(n_rows[level]);
        n_entries[level] = sum_of_lanes(n_entries[level]);
        n_zeros -= n_rows[level];
    }
    if (lane > 0) return;

    const int of_zero = level_of(0.0, cuts, n_cuts, n_features);
    n_rows[of_zero] += n_zeros;
    int joined = 0;
    for (int level = 1; level <= n_cuts; ++level) {
        if (n_rows[level] > n_rows[joined]) joined = level;
    }
    n_rows[joined] += n_rows[of_nan];
    n_entries[joined] += n_entries[of_nan];

    commonest[own] = joined;
    counts[0] = n_rows[of_zero];
    for (int k = 0; k < n_cuts; ++k) {
        counts[(k + 1) * n_features] = n_rows[k + (k >= of_zero)];
        lengths[1 + own * n_cuts + k] = n_entries[k + (k >= of_zero)];
    }
}

// List the rows of every level but that of zero, in ascending order. The lanes that have a row for
// one list take its next places, in the order of the lanes.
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
    const int* __restrict__ commonest,      // in  (n_folds, n_features)
    const int64* __restrict__ list_starts,  // in  (n_folds, n_features, n_cuts)
    int* __restrict__ listed                // out
) {
    const int64 own = thread_number() / WARP, fold = own / n_features, feature = own % n_features;
    if (fold >= n_folds) return;
    const StoredValues values = {bytes, type};
    repeats += fold * n_samples;
    cuts += fold * n_cuts * n_features + feature;
    list_starts += own * n_cuts;

    const int lane = threadIdx.x % WARP, of_zero = level_of(0.0, cuts, n_cuts, n_features);
    const unsigned lower_lanes = (1u << lane) - 1;
    const int64 stop = starts[feature + 1];
    int n_listed[MAX_LEVELS] = {};
    for (int64 first = starts[feature]; first < stop; first += WARP) {
        const int64 e = first + lane;
        int level = of_zero;
        if (e < stop && repeats[rows[e]] > 0) {
            const double value = values[e];
            level = value == value ? level_of(value, cuts, n_cuts, n_features) : commonest[own];
        }
        for (int k = 0; k < n_cuts; ++k) {
            const bool joins = level == k + (k >= of_zero);
            const unsigned joining = __ballot_sync(WHOLE_WARP, joins);
            if (joins) listed[list_starts[k] + n_listed[k] + __popc(joining & lower_lanes)] = rows[e];
            n_listed[k] += __popc(joining);
        }
    }
}
