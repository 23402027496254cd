// Exact QPFS weights on a known support. One block takes one problem.
//
// On the support the gradient (1−θ)·Qa − θ·s is level, and Σa = 1. Let its first feature, 0, take
// whatever weight the others leave. Their weights then solve
//
//     Σ_c (1−θ)·(Q[r,c] − Q[r,0] − Q[0,c] + Q[0,0])·a[c] = θ·(s[r] − s[0]) − (1−θ)·(Q[r,0] − Q[0,0]),
//
// whose matrix is positive definite at a strict minimum, even though Q is not. Features that come
// out with no more than `least_weight` are dropped, and the solve is repeated. If no attempt
// succeeds, the weights stay as they were.
extern "C" __global__ void __launch_bounds__(BLOCK) solve_on_support(
    const double* __restrict__ Q,          // in  (folds, size, size)
    const double* __restrict__ relevance,  // in  (folds, size)
    const double* __restrict__ thetas,     // in  (folds, n_problems)
    int64 first_problem,                   // of this launch, counting through all the folds
    int64 n_problems,
    int64 size,
    double least_weight,
    int64 n_attempts,
    int* supports,      // workspace (blocks, size)
    double* solutions,  // workspace (blocks, size)
    double* systems,    // workspace (blocks, system_length)
    int64 system_length,
    double* weights  // in and out (folds, n_problems, size)
) {
    const int64 problem = first_problem + blockIdx.x, fold = problem / n_problems;
    const double theta = thetas[problem];
    Q += fold * size * size;
    relevance += fold * size;
    weights += problem * size;
    int* support = supports + blockIdx.x * size;
    double* solution = solutions + blockIdx.x * size;

    for (int k = threadIdx.x; k < size; k += BLOCK) solution[k] = weights[k];
    double threshold = 0;
    for (int attempt = 0; attempt < n_attempts; ++attempt) {
        int count = 0;
        for (int k = threadIdx.x; k < size; k += BLOCK) count += solution[k] > threshold;
        Tally tally = block_tally(count);
        if (tally.total == 0) return;
        for (int k = threadIdx.x; k < size; k += BLOCK) {
            if (solution[k] > threshold) support[tally.before++] = k;
            solution[k] = 0;
        }
        __syncthreads();

        const int first = support[0], n_others = tally.total - 1;
        const int* others = support + 1;
        const double* first_row = Q + first * size;
        const SymmetricSystem system(n_others, systems + blockIdx.x * system_length);
        system.fill([&](int r, int c) {
            const int i = others[r];
            const double own = first_row[i] - first_row[first];
            if (c == n_others) return theta * (relevance[i] - relevance[first]) - (1 - theta) * own;
            return (1 - theta) * (Q[i * size + others[c]] - first_row[others[c]] - own);
        });
        system.solve();

        double taken = 0;
        bool dropped = false;
        for (int r = threadIdx.x; r < n_others; r += BLOCK) {
            const double weight = solution[others[r]] = system.solution(r);
            taken += weight;
            dropped |= !(weight > least_weight);
        }
        const double left_over = 1 - block_sum(taken);
        if (!(fabs(left_over) < infinity())) return;  // the system is singular
        if (threadIdx.x == 0) solution[first] = left_over;
        if (!__syncthreads_or(dropped || left_over <= least_weight)) {
            for (int k = threadIdx.x; k < size; k += BLOCK) weights[k] = solution[k];
            return;
        }
        threshold = least_weight;
    }
}
