// From values to bit planes, for many folds in one launch.
//
// A thread owns one column of one fold, and neighbouring threads own neighbouring columns, so
// every access is coalesced. Fold f has the samples rows[f, 0 : sizes[f]].

constexpr int MAX_LEVELS = 64;

// One column of one fold. NaN fails every comparison, which is how loops leave it out.
struct Column {
    const double* top;
    const int* rows;
    int64 stride;
    int size;

    __device__ double operator[](int sample) const { return top[rows[sample] * stride]; }
};

// List distinct values in ascending order from `low`, padded with +inf, `stride` apart. Only the
// first `n_samples` are read. Returns whether the list is full.
__device__ inline bool list_distinct(
    const Column& x, int n_samples, double low, double high, int64 length, int64 stride, double* list
) {
    double previous = list[0] = low;
    for (int64 rank = 1; rank < length; ++rank) {
        double next = infinity();
        for (int sample = 0; previous < high && sample < n_samples; ++sample) {
            const double value = x[sample];
            if (value > previous && value < next) next = value;
        }
        previous = list[rank * stride] = next;
    }
    return previous < infinity();
}

// Some distinct values, the greatest, and the mean and deviation (ddof 0) as fractions of the
// range. Halving before subtracting keeps the range finite.
extern "C" __global__ void summarize(
    const double* __restrict__ values,  // in  (all samples, n_columns)
    const int* __restrict__ rows,       // in  (n_folds, n_samples)
    const int* __restrict__ sizes,      // in  (n_folds)
    int64 n_folds,
    int64 n_samples,
    int64 n_columns,
    int64 n_distinct,
    int64 n_glanced,                 // the first samples, which usually fill `distinct`
    double* __restrict__ distinct,   // out (n_folds, n_distinct, n_columns), padded with +inf
    double* __restrict__ greatest,   // out (n_folds, n_columns)
    double* __restrict__ means,      // out (n_folds, n_columns)
    double* __restrict__ deviations  // out (n_folds, n_columns)
) {
    const int64 own = thread_number(), fold = own / n_columns, column = own % n_columns;
    if (fold >= n_folds) return;
    const Column x = {values + column, rows + fold * n_samples, n_columns, sizes[fold]};

    double low = infinity(), high = -infinity();
    int count = 0;
#pragma unroll 8
    for (int sample = 0; sample < x.size; ++sample) {
        const double value = x[sample];
        if (value < low) low = value;
        if (value > high) high = value;
        count += value == value;
    }
    const double half = high / 2 - low / 2, half_range = half > 0 ? half : 1.0;
    const double divisor = count > 0 ? count : 1;

    double mean = 0, squares = 0;
    for (int sample = 0; sample < x.size; ++sample) {
        const double position = (x[sample] / 2 - low / 2) / half_range;
        if (position == position) mean += position;
    }
    mean /= divisor;
    for (int sample = 0; sample < x.size; ++sample) {
        const double offset = (x[sample] / 2 - low / 2) / half_range - mean;
        if (offset == offset) squares += offset * offset;
    }
    greatest[own] = high;
    means[own] = mean;
    deviations[own] = sqrt(squares / divisor);

    distinct += fold * n_distinct * n_columns + column;
    if (!list_distinct(x, min(int(n_glanced), x.size), low, high, n_distinct, n_columns, distinct)) {
        list_distinct(x, x.size, low, high, n_distinct, n_columns, distinct);
    }
}

// The point that lies `fraction` of the way from `low` to `high`, or +inf from `high` on.
__device__ inline double point_at(double fraction, double low, double high) {
    if (fraction >= 1) return infinity();
    const double half = (high / 2 - low / 2) * fmax(fraction, 0.0);  // the range may overflow
    return low + half + half;
}

constexpr int BY_DEVIATION = 0, BY_WIDTH = 1;  // otherwise the cuts are given

// Each column's cuts, ascending and padded with +inf, as gpufs/backends/generic.py states.
extern "C" __global__ void fit_cuts(
    const double* __restrict__ distinct,    // in  (n_folds, n_bins + 1, n_columns)
    const double* __restrict__ greatest,    // in  (n_folds, n_columns)
    const double* __restrict__ means,       // in  likewise
    const double* __restrict__ deviations,  // in  likewise
    int64 n_folds,
    int64 n_columns,
    int64 n_bins,
    int64 n_cuts,
    int64 rule,
    double n_std,
    double on_the_cut,
    double* __restrict__ cuts  // out, and in if they are given (n_folds, n_cuts, n_columns)
) {
    const int64 own = thread_number(), fold = own / n_columns, column = own % n_columns;
    if (fold >= n_folds) return;
    distinct += fold * (n_bins + 1) * n_columns + column;
    cuts += fold * n_cuts * n_columns + column;

    if (distinct[n_bins * n_columns] == infinity()) {  // its few values are kept as levels
        for (int64 k = 0; k < n_cuts; ++k) {
            const bool has_next = distinct[(k + 1) * n_columns] < infinity();
            cuts[k * n_columns] = has_next ? distinct[k * n_columns] : infinity();
        }
        return;
    }

    const double low = distinct[0], high = greatest[own];
    const double mean = means[own], reach = n_std * deviations[own];
    bool splits = false;
    for (int64 k = 0; k < n_cuts; ++k) {
        double cut = infinity();
        if (rule == BY_DEVIATION) {
            if (k == 0) cut = nextafter(point_at(mean - reach - on_the_cut, low, high), -infinity());
            if (k == 1) cut = point_at(mean + reach + on_the_cut, low, high);
        } else if (rule == BY_WIDTH) {
            cut = point_at(double(k + 1) / n_bins + on_the_cut, low, high);
        } else {
            cut = cuts[k * n_columns];
        }
        cuts[k * n_columns] = cut;
        splits |= low <= cut && cut < high;
    }
    if (splits) return;
    cuts[0] = fmin(point_at(mean + on_the_cut, low, high), nextafter(high, low));
    for (int64 k = 1; k < n_cuts; ++k) cuts[k * n_columns] = infinity();
}

// A value's level is the number of cuts below it. NaN joins the commonest level, the lowest of
// equals. n_cuts is below MAX_LEVELS.
extern "C" __global__ void assign_levels(
    const double* __restrict__ values,  // in  (all samples, n_columns)
    const int* __restrict__ rows,       // in  (n_folds, n_samples)
    const int* __restrict__ sizes,      // in  (n_folds)
    const double* __restrict__ cuts,    // in  (n_folds, n_cuts, n_columns)
    int64 n_folds,
    int64 n_samples,
    int64 n_columns,
    int64 n_cuts,
    uint8* __restrict__ levels  // out (n_folds, n_samples, n_columns), up to each fold's size
) {
    const int64 fold = thread_number() / n_columns, column = thread_number() % n_columns;
    if (fold >= n_folds) return;
    const Column x = {values + column, rows + fold * n_samples, n_columns, sizes[fold]};
    cuts += fold * n_cuts * n_columns + column;
    levels += fold * n_samples * n_columns + column;

    bool any_missing = false;
    for (int sample = 0; sample < x.size; ++sample) {
        const double value = x[sample];
        int level = 0;
        for (int64 k = 0; k < n_cuts; ++k) level += value > cuts[k * n_columns];
        levels[sample * n_columns] = value == value ? level : MAX_LEVELS;
        any_missing |= value != value;
    }
    if (!any_missing) return;

    int counts[MAX_LEVELS + 1] = {};
    for (int sample = 0; sample < x.size; ++sample) ++counts[levels[sample * n_columns]];
    int commonest = 0;
    for (int level = 1; level <= n_cuts; ++level) {
        if (counts[level] > counts[commonest]) commonest = level;
    }
    for (int sample = 0; sample < x.size; ++sample) {
        if (levels[sample * n_columns] == MAX_LEVELS) levels[sample * n_columns] = commonest;
    }
}

// Pack the levels. A thread owns one level of one column. Bit b of word w stands for sample 64·w + b.
extern "C" __global__ void pack(
    const uint8* __restrict__ levels,  // in  (n_folds, n_samples, n_columns)
    const int* __restrict__ sizes,     // in  (n_folds)
    int64 n_folds,
    int64 n_samples,
    int64 n_columns,
    int64 n_levels,
    uint64* __restrict__ bits,  // out (n_folds, n_levels, ceil(n_samples / 64), n_columns)
    int* __restrict__ counts    // out (n_folds, n_levels, n_columns)
) {
    const int64 own = thread_number(), plane = own / n_columns, column = own % n_columns;
    const int64 fold = plane / n_levels, n_words = (n_samples + 63) / 64;
    if (fold >= n_folds) return;
    const int level = plane % n_levels, size = sizes[fold];
    levels += fold * n_samples * n_columns + column;

    int count = 0;
    for (int64 word = 0; word < n_words; ++word) {
        uint64 mask = 0;
        for (int bit = 0; bit < 64 && 64 * word + bit < size; ++bit) {
            mask |= uint64(levels[(64 * word + bit) * n_columns] == level) << bit;
        }
        bits[(plane * n_words + word) * n_columns + column] = mask;
        count += __popcll(mask);
    }
    counts[own] = count;
}
