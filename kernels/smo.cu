// The inner loop of the QPFS solver: SMO on a working set.

constexpr int ON_CHIP = 2048;  // a larger working set is updated in global memory

// A variable put forward by a thread. The least key wins, and among equals the lowest index.
struct Candidate {
    double key;
    double step;
    int index;

    __device__ void consider(const Candidate& other) {
        if (other.key < key || (other.key == key && other.index < index)) *this = other;
    }
};

// Leave each warp's best in `slots`. After a barrier, `best_of(slots)` is the block's best.
__device__ inline void publish(Candidate best, Candidate* slots) {
    for (int distance = WARP / 2; distance > 0; distance /= 2) {
        best.consider({
            __shfl_xor_sync(WHOLE_WARP, best.key, distance),
            __shfl_xor_sync(WHOLE_WARP, best.step, distance),
            __shfl_xor_sync(WHOLE_WARP, best.index, distance),
        });
    }
    if (threadIdx.x % WARP == 0) slots[threadIdx.x / WARP] = best;
}

__device__ inline Candidate best_of(const Candidate* slots) {
    Candidate best = slots[0];
    for (int warp = 1; warp < BLOCK / WARP; ++warp) best.consider(slots[warp]);
    return best;
}

// One block minimises ½·scale·aᵀQa + cᵀa over a ≥ 0 with Σa fixed, given the gradient g at the
// starting a. A variable with g = +inf stays at zero.
//
// Moving a weight δ from j to i changes the objective by −δ·gap + ½·δ²·curvature, with
//
//     gap = g[j] − g[i],    curvature = scale·(Q[i,i] + Q[j,j] − 2·Q[i,j]).
//
// So i, the taker, has the least gradient, and j, the giver, is the weighted variable with the
// greatest gap²/curvature (Fan, Chen and Lin 2005). δ is gap/curvature, or all of a[j] if that is
// less. The problem is solved when no gap exceeds tol.
//
// Thread t alone touches the variables t, t + BLOCK, ... of a and g. All that other threads need
// travels in the two reductions, so a step has two barriers; and each of them also keeps the other
// reduction's slots from being overwritten while they are read.
extern "C" __global__ void __launch_bounds__(BLOCK) smo(
    const double* __restrict__ Q,         // in  (folds, size, size)
    const double* __restrict__ diagonal,  // in  (folds, size)
    const double* __restrict__ scales,    // in  (folds, n_problems)
    double* gradients,                    // in, overwritten (folds, n_problems, size)
    double* weights,                      // in and out (folds, n_problems, size)
    const double* __restrict__ tols,      // in  (folds, n_problems)
    const int64* __restrict__ max_steps,  // in  (folds, n_problems)
    int64 n_problems,
    int64 size,
    double min_curvature,
    int64* __restrict__ steps  // out (folds, n_problems)
) {
    __shared__ double a_on_chip[ON_CHIP], g_on_chip[ON_CHIP];
    __shared__ Candidate takers[BLOCK / WARP], givers[BLOCK / WARP];

    const int64 problem = blockIdx.x, fold = problem / n_problems, limit = max_steps[problem];
    const double scale = scales[problem], tol = tols[problem];
    Q += fold * size * size;
    diagonal += fold * size;
    gradients += problem * size;
    weights += problem * size;
    double* a = size <= ON_CHIP ? a_on_chip : weights;
    double* g = size <= ON_CHIP ? g_on_chip : gradients;
    for (int k = threadIdx.x; k < size; k += BLOCK) {
        a[k] = weights[k];
        g[k] = gradients[k];
    }

    const Candidate nobody = {infinity(), 0.0, 0};
    int64 n_steps = 0;
    for (; n_steps < limit; ++n_steps) {
        Candidate taker = nobody;
        for (int k = threadIdx.x; k < size; k += BLOCK) taker.consider({g[k], 0.0, k});
        publish(taker, takers);
        __syncthreads();
        taker = best_of(takers);

        const double* taker_row = Q + taker.index * size;
        Candidate giver = nobody;
        bool violated = false;
        for (int k = threadIdx.x; k < size; k += BLOCK) {
            if (a[k] <= 0) continue;
            const double gap = g[k] - taker.key;
            const double curvature = scale * (diagonal[taker.index] + diagonal[k] - 2 * taker_row[k]);
            const double reach = gap / (curvature > min_curvature ? curvature : min_curvature);
            giver.consider({-(gap * reach), reach < a[k] ? reach : a[k], k});
            violated |= gap > tol;
        }
        publish(giver, givers);
        if (!__syncthreads_or(violated)) break;
        giver = best_of(givers);

        const double* giver_row = Q + giver.index * size;
        for (int k = threadIdx.x; k < size; k += BLOCK) {
            if (k == taker.index) a[k] += giver.step;
            if (k == giver.index) a[k] -= giver.step;
            g[k] += (giver.step * scale) * (taker_row[k] - giver_row[k]);
        }
    }

    for (int k = threadIdx.x; k < size; k += BLOCK) weights[k] = a[k];
    if (threadIdx.x == 0) steps[problem] = n_steps;
}
