// Products with sparse columns:
//
//     products[fold, k, j] = Σ_e values[e]·vectors[fold, rows[e], k],
//
// over the entries e of the column features[fold, j].
//
// A warp takes one column and a strip of `strip` vectors, which is a power of two up to WARP.
// Neighbouring lanes take neighbouring vectors, and the WARP / strip lanes that have the same vector
// share the entries. So with one vector a warp reads consecutive entries, and with many it reads
// consecutive numbers of one sample. Neighbouring warps have the same strip, which stays in cache.
extern "C" __global__ void __launch_bounds__(BLOCK) sparse_products(
    const int64* __restrict__ starts,    // in  (n_folds·n_features + 1)
    const int* __restrict__ rows,        // in  (entries), counted within the fold
    const double* __restrict__ values,   // in  (entries)
    const int64* __restrict__ features,  // in  (n_folds, m)
    const double* __restrict__ vectors,  // in  (n_folds, n_samples, n_vectors)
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
    const int64 k = warp / m % n_strips * strip + lane % int(strip);
    const int64 column = fold * n_features + features[fold * m + j];
    vectors += fold * n_samples * n_vectors;

    double sum = 0;
    if (k < n_vectors) {
        const int64 stop = starts[column + 1];
#pragma unroll 8
        for (int64 e = starts[column] + share; e < stop; e += n_shares) {
            sum = fma(values[e], vectors[rows[e] * n_vectors + k], sum);
        }
    }
    for (int distance = WARP / 2; distance >= strip; distance /= 2) {
        sum += __shfl_xor_sync(WHOLE_WARP, sum, distance);
    }
    if (share == 0 && k < n_vectors) products[(fold * n_vectors + k) * m + j] = sum;
}
