// Centred columns of length one, from X as stored. gpufs/backends/columns.py defines a scaling.
//
// Neighbouring threads own neighbouring columns, so accesses are coalesced. Fold f has the samples
// rows[f, 0 : sizes[f]].

constexpr int SCALING_LENGTH = 6;

__device__ inline double position_of(double x, double half_low, double factor, double mean) {
    return x == x ? (x / 2 - half_low) * factor - mean : 0.0;
}

__device__ inline double clipped(double position, double bound) {
    return position > bound ? bound : position < -bound ? -bound : position;
}

// Find each column's scaling in each fold. A thread owns one column of one fold.
extern "C" __global__ void dense_scalings(
    const uint8* __restrict__ bytes,  // in  (all samples, n_columns) of `type`
    int64 type,
    const int* __restrict__ rows,   // in  (n_folds, n_samples)
    const int* __restrict__ sizes,  // in  (n_folds)
    int64 n_folds,
    int64 n_samples,
    int64 n_columns,
    double clip,
    double least_range,
    double* __restrict__ scalings  // out (n_folds, SCALING_LENGTH, n_columns)
) {
    const int64 own = thread_number(), fold = own / n_columns, column = own % n_columns;
    if (fold >= n_folds) return;
    const StoredValues values = {bytes, type};
    const int size = sizes[fold];
    const auto x = [&](int sample) {
        return values[rows[fold * n_samples + sample] * n_columns + column];
    };

    // NaN fails every comparison, which leaves it out.
    double low = infinity(), high = -infinity();
    int count = 0;
    for (int sample = 0; sample < size; ++sample) {
        const double value = x(sample);
        if (value < low) low = value;
        if (value > high) high = value;
        count += value == value;
    }
    const double half_range = high / 2 - low / 2;
    double* scaling = scalings + fold * SCALING_LENGTH * n_columns + column;
    if (!(half_range > 0)) {
        for (int step = 0; step < SCALING_LENGTH; ++step) scaling[step * n_columns] = 0;
        return;
    }
    const double half_low = low / 2;
    const double factor = 1 / (half_range > least_range ? half_range : least_range);

    double sum = 0, squares = 0;
    for (int sample = 0; sample < size; ++sample) {
        sum += position_of(x(sample), half_low, factor, 0);
    }
    const double mean = sum / count;
    for (int sample = 0; sample < size; ++sample) {
        const double position = position_of(x(sample), half_low, factor, mean);
        squares += position * position;
    }
    const double bound = clip * sqrt(squares / size);

    // Clipping moves the mean by less than a deviation, so these sums do not cancel.
    sum = squares = 0;
    for (int sample = 0; sample < size; ++sample) {
        const double position = clipped(position_of(x(sample), half_low, factor, mean), bound);
        sum += position;
        squares += position * position;
    }
    scaling[0] = half_low;
    scaling[n_columns] = factor;
    scaling[2 * n_columns] = mean;
    scaling[3 * n_columns] = bound;
    scaling[4 * n_columns] = sum / size;
    scaling[5 * n_columns] = 1 / sqrt(squares - sum * sum / size);
}

// Gather and scale the columns `features`. A thread owns one entry of the result.
extern "C" __global__ void dense_columns(
    const uint8* __restrict__ bytes,  // in  (all samples, n_columns) of `type`
    int64 type,
    const int* __restrict__ rows,   // in  (n_folds, n_samples)
    const int* __restrict__ sizes,  // in  (n_folds)
    int64 n_folds,
    int64 n_samples,
    int64 n_columns,
    const double* __restrict__ scalings,  // in  (n_folds, SCALING_LENGTH, n_columns)
    const int64* __restrict__ features,   // in  (n_folds, m)
    int64 m,
    double* __restrict__ columns  // out (n_folds, n_samples, m), with 0 past a fold's size
) {
    const int64 own = thread_number(), fold = own / m / n_samples, sample = own / m % n_samples;
    if (fold >= n_folds) return;
    if (sample >= sizes[fold]) {
        columns[own] = 0;
        return;
    }
    const int64 column = features[fold * m + own % m];
    const double* scaling = scalings + fold * SCALING_LENGTH * n_columns + column;
    const double x = StoredValues{bytes, type}[rows[fold * n_samples + sample] * n_columns + column];
    const double position = position_of(x, scaling[0], scaling[n_columns], scaling[2 * n_columns]);
    const double bound = scaling[3 * n_columns], clipped_mean = scaling[4 * n_columns];
    columns[own] = (clipped(position, bound) - clipped_mean) * scaling[5 * n_columns];
}
