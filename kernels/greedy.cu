// One step of greedy selection in every fold: score the features against the picks so far, and pick.
//
// A thread owns one feature, and a block one strip of a fold's features. Each block leaves its best
// score in `strip_best`. The last of a fold's blocks to finish then looks at the features within
// `tie` of the best, which usually lie in one strip. It picks the first of them that is within `tie`
// of their greatest relevance.

constexpr int64 OVER_MEAN = 1, MINUS_GREATEST = 2;  // as in `GreedyRule`

extern "C" __global__ void __launch_bounds__(BLOCK) greedy_step(
    const double* __restrict__ rows,  // in  (folds, n_features): the last picks' rows of Q
    int64 n_features,
    double share,  // 1 / the number of picks so far
    int64 rule,
    int64 forced,  // the feature to pick whatever its score, or −1
    double least_redundancy,
    double tie,
    double* relevance,                // in and out (folds, n_features); −inf once picked
    double* __restrict__ redundancy,  // in and out likewise: the sum of the picks' rows, or the greatest
    volatile double* scores,          // out likewise
    volatile double* strip_best,      // workspace (folds, strips)
    int* n_finished,                  // workspace (folds), zero on entry and on exit
    int64* __restrict__ picks,        // out (folds)
    double* __restrict__ pick_scores  // out (folds)
) {
    const int n_strips = (n_features + BLOCK - 1) / BLOCK, fold = blockIdx.x / n_strips;
    const int64 start = fold * n_features, own = int64(blockIdx.x % n_strips) * BLOCK + threadIdx.x;

    double score = -infinity();
    if (own < n_features) {
        double r = redundancy[start + own];
        r = rule == MINUS_GREATEST ? fmax(r, rows[start + own]) : r + rows[start + own];
        redundancy[start + own] = r;
        if (rule != MINUS_GREATEST) r *= share;
        const double s = relevance[start + own];
        scores[start + own] = score = rule == OVER_MEAN ? s / fmax(r, least_redundancy) : s - r;
    }
    __threadfence();
    score = block_max(score);
    bool is_last = false;
    if (threadIdx.x == 0) {
        strip_best[blockIdx.x] = score;
        __threadfence();
        is_last = atomicAdd(&n_finished[fold], 1) == n_strips - 1;
        __threadfence();
    }
    if (!__syncthreads_or(is_last)) return;

    strip_best += fold * n_strips;
    double best = -infinity();
    for (int k = threadIdx.x; k < n_strips; k += BLOCK) best = fmax(best, strip_best[k]);
    const double enough = block_max(best) - tie;
    int first_strip = n_strips - 1, last_strip = 0;
    for (int k = threadIdx.x; k < n_strips; k += BLOCK) {
        if (strip_best[k] < enough) continue;
        first_strip = min(first_strip, k);
        last_strip = k;
    }
    const int64 first = int64(block_min(first_strip)) * BLOCK + threadIdx.x;
    const int64 stop = min(int64(block_max(last_strip) + 1) * BLOCK, n_features);

    double greatest = -infinity();
    for (int64 k = first; k < stop; k += BLOCK) {
        if (scores[start + k] >= enough) greatest = fmax(greatest, relevance[start + k]);
    }
    const double relevant_enough = block_max(greatest) - tie;
    int64 pick = n_features - 1;
    for (int64 k = first; k < stop; k += BLOCK) {
        if (scores[start + k] >= enough && relevance[start + k] >= relevant_enough) pick = min(pick, k);
    }
    pick = block_min(pick);
    if (threadIdx.x != 0) return;
    if (forced >= 0) pick = forced;
    picks[fold] = pick;
    pick_scores[fold] = scores[start + pick];
    relevance[start + pick] = -infinity();
    n_finished[fold] = 0;
}
