// What the QPFS solver does over all the features: the gradient, the certificate, the working sets.

// total += weights[:, features] @ rows, summed in float64. A thread owns one feature of one problem.
// A block stays within one problem, so skipping a zero weight never splits a warp. There are at
// most BLOCK rows.
template <typename Real>
__global__ void __launch_bounds__(BLOCK) add_weighted_rows(
    double* __restrict__ total,          // in and out (folds, n_problems, n_features)
    const double* __restrict__ weights,  // in  (folds, n_problems, n_features)
    const int64* __restrict__ features,  // in  (folds, n_rows): whose rows they are; −1 is padding
    const Real* __restrict__ rows,       // in  (folds, n_rows, n_features)
    int64 n_problems,
    int64 n_rows,
    int64 n_features
) {
    __shared__ double staged[BLOCK];
    const int64 n_strips = (n_features + BLOCK - 1) / BLOCK, problem = blockIdx.x / n_strips;
    const int64 fold = problem / n_problems, own = blockIdx.x % n_strips * BLOCK + threadIdx.x;
    weights += problem * n_features;
    features += fold * n_rows;
    rows += fold * n_rows * n_features + own;

    const int64 feature = threadIdx.x < n_rows ? features[threadIdx.x] : -1;
    const double weight = staged[threadIdx.x] = feature < 0 ? 0.0 : weights[feature];
    if (!__syncthreads_or(weight != 0) || own >= n_features) return;

    double sum = 0;
#pragma unroll 8
    for (int k = 0; k < n_rows; ++k) {
        const Real entry = staged[k] != 0 ? rows[k * n_features] : Real(0);
        sum += staged[k] * entry;
    }
    total[problem * n_features + own] += sum;
}

// One block turns one problem's Qa into its gradient, (1−θ)·Qa − θ·s + barrier, and finds its
// objective and its certificate: the support's greatest gradient, minus the least of all.
extern "C" __global__ void __launch_bounds__(BLOCK) certify(
    double* __restrict__ gradients,        // in Qa, and out (folds, n_problems, n_features)
    const double* __restrict__ weights,    // in  likewise
    const double* __restrict__ relevance,  // in  (folds, n_features)
    const double* __restrict__ barrier,    // in  (folds, n_features): 0, or +inf to take no part
    const double* __restrict__ thetas,     // in  (folds, n_problems)
    int64 n_problems,
    int64 n_features,
    double* __restrict__ objectives,  // out (folds, n_problems)
    double* __restrict__ violations   // out likewise
) {
    const int64 problem = blockIdx.x, fold = problem / n_problems;
    const double theta = thetas[problem];
    gradients += problem * n_features;
    weights += problem * n_features;
    relevance += fold * n_features;
    barrier += fold * n_features;

    double objective = 0, greatest = -infinity(), least = infinity();
#pragma unroll 8
    for (int64 k = threadIdx.x; k < n_features; k += BLOCK) {
        const double reward = theta * relevance[k], gradient = (1 - theta) * gradients[k] - reward;
        objective += weights[k] * (gradient - reward);
        greatest = fmax(greatest, weights[k] > 0 ? gradient : -infinity());
        least = fmin(least, gradients[k] = gradient + barrier[k]);
    }
    objective = block_sum(objective);
    greatest = block_max(greatest);
    least = block_min(least);
    if (threadIdx.x != 0) return;
    objectives[problem] = objective / 2;
    violations[problem] = greatest - least;
}

constexpr int DIGIT_BITS = 8, GRADIENT_DIGITS = 8, INDEX_DIGITS = 4;
static_assert(1 << DIGIT_BITS == BLOCK, "a thread owns each value of a digit");

// A feature's place in the order by gradient and then by index, as a number of twelve digits.
struct Key {
    uint64 gradient;
    unsigned index;

    __device__ static Key of(double gradient, int64 index) {
        const uint64 bits = __double_as_longlong(gradient + 0.0);  // the sum turns −0 into 0
        return {bits >> 63 ? ~bits : bits | 1ull << 63, unsigned(index)};
    }
    // The key that holds `value` at one place, counted from the left, and zeros elsewhere.
    __device__ static Key digit(int place, unsigned value) {
        if (place < GRADIENT_DIGITS) return {uint64(value) << shift(place), 0};
        return {0, value << shift(place)};
    }
    __device__ static int shift(int place) {
        const int last = place < GRADIENT_DIGITS ? GRADIENT_DIGITS : GRADIENT_DIGITS + INDEX_DIGITS;
        return (last - 1 - place) * DIGIT_BITS;
    }
    __device__ unsigned at(int place) const {
        return ((place < GRADIENT_DIGITS ? gradient : index) >> shift(place)) % BLOCK;
    }
    __device__ Key operator&(Key other) const { return {gradient & other.gradient, index & other.index}; }
    __device__ Key operator|(Key other) const { return {gradient | other.gradient, index | other.index}; }
    __device__ bool operator==(Key other) const { return gradient == other.gradient && index == other.index; }
    __device__ bool operator<=(Key other) const {
        return gradient < other.gradient || (gradient == other.gradient && index <= other.index);
    }
};

// One block marks one problem's support, and as many other features of least gradient as the
// support has, but at least `least_added`.
//
// Nothing is sorted. The key of the last feature to be added is found a digit at a time, by
// counting the next digits of the keys that agree with it so far. That ends as soon as all of
// those keys are wanted, which is usually after four digits.
extern "C" __global__ void __launch_bounds__(BLOCK) working_sets(
    const double* __restrict__ gradients,  // in  (problems, n_features)
    const double* __restrict__ weights,    // in  likewise
    const bool* __restrict__ wanted,       // in  (problems); the others get no marks
    int64 n_features,
    int64 least_added,
    bool* __restrict__ marks  // out (problems, n_features)
) {
    __shared__ int counts[BLOCK];
    __shared__ int found_digit, found_below, found_count;
    gradients += blockIdx.x * n_features;
    weights += blockIdx.x * n_features;
    marks += blockIdx.x * n_features;
    if (!wanted[blockIdx.x]) {
        for (int64 k = threadIdx.x; k < n_features; k += BLOCK) marks[k] = false;
        return;
    }

    int64 n_weighted = 0;
#pragma unroll 8
    for (int64 k = threadIdx.x; k < n_features; k += BLOCK) n_weighted += weights[k] > 0;
    counts[threadIdx.x] = 0;
    int n_missing = min(max(block_sum(n_weighted), least_added), n_features);

    Key limit = {0, 0}, known = {0, 0};
    for (int place = 0; place < GRADIENT_DIGITS + INDEX_DIGITS; ++place) {
#pragma unroll 8
        for (int64 k = threadIdx.x; k < n_features; k += BLOCK) {
            const double gradient = gradients[k];
            const Key key = Key::of(weights[k] > 0 ? infinity() : gradient, k);
            if ((key & known) == limit) atomicAdd(&counts[key.at(place)], 1);
        }
        __syncthreads();
        const int count = counts[threadIdx.x];
        counts[threadIdx.x] = 0;
        const int below = block_tally(count).before;
        if (below < n_missing && n_missing <= below + count) {
            found_digit = threadIdx.x, found_below = below, found_count = count;
        }
        __syncthreads();
        limit = limit | Key::digit(place, found_digit);
        known = known | Key::digit(place, BLOCK - 1);
        n_missing -= found_below;
        if (n_missing == found_count) break;
    }

#pragma unroll 8
    for (int64 k = threadIdx.x; k < n_features; k += BLOCK) {
        const bool is_added = (gradients[k] < infinity()) & ((Key::of(gradients[k], k) & known) <= limit);
        marks[k] = (weights[k] > 0) | is_added;
    }
}
