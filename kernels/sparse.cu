// Moments and products of sparse columns, whose stored values are scaled as they are read.

// One column's map from its stored values, as `scale_values` in gpufs/backends/columns.py states.
struct Scaling {
    double origin, factor, offset, fill, low, high;

    __device__ Scaling(const double* scalings, int64 column) {
        const double* own = scalings + 6 * column;
        origin = own[0], factor = own[1], offset = own[2], fill = own[3], low = own[4], high = own[5];
    }
    __device__ double operator()(double value) const {
        const double x = (value / 2 - origin) * factor + offset;
        return fmin(fmax(x == x ? x : fill, low), high);
    }
};

__device__ inline double warp_sum(double value) {
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(WHOLE_WARP, value, distance);
    }
    return value;
}

// Each scaled column's mean in each fold, and its length once centred. A warp takes one of them.
extern "C" __global__ void __launch_bounds__(BLOCK, 2) sparse_moments(
    const int64* __restrict__ starts,  // in  (n_features + 1)
    const int* __restrict__ rows,      // in  (entries)
    const uint8* __restrict__ bytes,   // in  (entries) of `type`
    int64 type,
    const int* __restrict__ repeats,      // in  (n_folds, n_samples)
    const int* __restrict__ sizes,        // in  (n_folds)
    const double* __restrict__ scalings,  // in  (n_folds, n_features, 6)
    int64 n_folds,
    int64 n_samples,
    int64 n_features,
    double* __restrict__ means,   // out (n_folds, n_features)
    double* __restrict__ lengths  // out (n_folds, n_features)
) {
    const int64 own = thread_number() / WARP, fold = own / n_features, feature = own % n_features;
    if (fold >= n_folds) return;
    const StoredValues values = {bytes, type};
    const Scaling scaled(scalings, own);
    const int64 first = starts[feature] + threadIdx.x % WARP, stop = starts[feature + 1];
    repeats += fold * n_samples;

    double total = 0, n_stored = 0, squares = 0;
    for (int64 e = first; e < stop; e += WARP) {
        total += repeats[rows[e]] * scaled(values[e]);
        n_stored += repeats[rows[e]];
    }
    const double mean = warp_sum(total) / sizes[fold], n_zeros = sizes[fold] - warp_sum(n_stored);
    for (int64 e = first; e < stop; e += WARP) {
        const double offset = scaled(values[e]) - mean;
        squares += repeats[rows[e]] * offset * offset;
    }
    squares = warp_sum(squares);
    if (threadIdx.x % WARP > 0) return;
    means[own] = mean;
    lengths[own] = sqrt(squares + n_zeros * mean * mean);
}

// Writes (scaled(value) − mean)·factor for each stored value of some columns, and leaves the rest.
// A block takes one column of one fold.
extern "C" __global__ void __launch_bounds__(BLOCK) sparse_columns(
    const int64* __restrict__ starts,  // in  (n_features + 1)
    const int* __restrict__ rows,      // in  (entries)
    const uint8* __restrict__ bytes,   // in  (entries) of `type`
    int64 type,
    const double* __restrict__ scalings,  // in  (n_folds, n_features, 6)
    const int64* __restrict__ features,   // in  (n_folds, m)
    const double* __restrict__ means,     // in  (n_folds, m)
    const double* __restrict__ factors,   // in  (n_folds, m)
    int64 n_features,
    int64 m,
    int64 n_samples,
    double* __restrict__ columns  // in and out (n_folds, n_samples, m)
) {
    const int64 own = blockIdx.x, fold = own / m, feature = features[own];
    const StoredValues values = {bytes, type};
    const Scaling scaled(scalings, fold * n_features + feature);
    columns += fold * n_samples * m + own % m;
    for (int64 e = starts[feature] + threadIdx.x; e < starts[feature + 1]; e += BLOCK) {
        columns[rows[e] * m] = (scaled(values[e]) - means[own]) * factors[own];
    }
}

//     products[fold, k, j] = Σ_e scaled(values[e])·vectors[fold, rows[e], k],
//
// over the entries e of the column features[fold, j].
//
// A warp takes one column and a strip of `strip` vectors, which is a power of two up to WARP.
// Neighbouring lanes take neighbouring vectors, and the WARP / strip lanes that have the same vector
// share the entries. So with one vector a warp reads consecutive entries, and with many it reads
// consecutive numbers of one sample. Neighbouring warps have the same strip, which stays in cache.
extern "C" __global__ void __launch_bounds__(BLOCK) sparse_products(
    const int64* __restrict__ starts,  // in  (n_features + 1)
    const int* __restrict__ rows,      // in  (entries)
    const uint8* __restrict__ bytes,   // in  (entries) of `type`
    int64 type,
    const double* __restrict__ scalings,  // in  (n_folds, n_features, 6)
    const int64* __restrict__ features,   // in  (n_folds, m)
    const double* __restrict__ vectors,   // in  (n_folds, n_samples, n_vectors)
    int64 n_folds,
    int64 n_features,
    int64 m,
    int64 n_samples,
    int64 n_vectors,
    int64 strip,
    double* __restrict__ products  // out (n_folds, n_vectors, m)
) {
    const int64 warp = thread_number() / WARP, n_strips = (n_vectors + strip - 1) / strip;
    const int64 fold = warp / m / n_strips, j = warp % m;
    if (fold >= n_folds) return;
    const int lane = threadIdx.x % WARP, share = lane / int(strip), n_shares = WARP / int(strip);
    const int64 k = warp / m % n_strips * strip + lane % int(strip), feature = features[fold * m + j];
    const StoredValues values = {bytes, type};
    const Scaling scaled(scalings, fold * n_features + feature);
    vectors += fold * n_samples * n_vectors;

    double sum = 0;
    if (k < n_vectors) {
        const int64 stop = starts[feature + 1];
#pragma unroll 4
        for (int64 e = starts[feature] + share; e < stop; e += n_shares) {
            sum = fma(scaled(values[e]), vectors[rows[e] * n_vectors + k], sum);
        }
    }
    for (int distance = WARP / 2; distance >= strip; distance /= 2) {
        sum += __shfl_xor_sync(WHOLE_WARP, sum, distance);
    }
    if (share == 0 && k < n_vectors) products[(fold * n_vectors + k) * m + j] = sum;
}
