// The linear models that score subsets of features. A problem is to minimise
//
//     ½‖w‖² + Σᵢ cᵢ·(tᵢ − w·zᵢ)²    over the active samples i,
//
// which are those inside the margin, tᵢ·w·zᵢ < 1, for the SVM, and all of them for ridge regression.
// The method is the finite Newton one that gpufs/backends/numpy/linear.py states.
//
// In `fit_linear` one block solves a problem whole. For tall data, the kernels at the end of this
// file share each step among many blocks. Thread t owns the samples, and the weights, t, t + BLOCK, ...

constexpr int LANES_PER_SAMPLE = 8;  // lanes that share a dot product, so loads fill two sectors
constexpr int PATCH = 4;             // a thread sums this many rows and columns of ZᵀCZ at once

// One block's problem, or its slice of one, and its share of the workspace.
struct Problem {
    const double* samples;  // Z: (n_samples, width), of which `n_columns` columns are in use
    const double* gram;     // ZZᵀ: (n_samples, n_samples)
    const double* targets;  // t
    const double* costs;    // c; zero for padding
    int n_samples, width, n_columns;
    bool hinge;
    int* active;  // lists the active samples
    double* room;

    __device__ const double* sample(int i) const { return samples + int64(i) * width; }

    __device__ bool is_active(int i, double output) const {
        return costs[i] > 0 && (!hinge || targets[i] * output < 1);
    }

    // outputs = Zw, for any thread to read.
    __device__ void multiply(const double* weights, double* outputs) const {
        const int lane = threadIdx.x % LANES_PER_SAMPLE;
        for (int first = 0; first < n_samples; first += BLOCK / LANES_PER_SAMPLE) {
            const int i = first + threadIdx.x / LANES_PER_SAMPLE;
            const double* z = sample(min(i, n_samples - 1));
            double sum = 0;
#pragma unroll 4
            for (int j = lane; j < n_columns; j += LANES_PER_SAMPLE) sum = fma(z[j], weights[j], sum);
            for (int distance = LANES_PER_SAMPLE / 2; distance > 0; distance /= 2) {
                sum += __shfl_xor_sync(WHOLE_WARP, sum, distance);
            }
            if (lane == 0 && i < n_samples) outputs[i] = sum;
        }
        __syncthreads();
    }

    __device__ int list_active(const double* outputs) const {
        int count = 0;
        for (int i = threadIdx.x; i < n_samples; i += BLOCK) count += is_active(i, outputs[i]);
        Tally tally = block_tally(count);
        for (int i = threadIdx.x; i < n_samples; i += BLOCK) {
            if (is_active(i, outputs[i])) active[tally.before++] = i;
        }
        __syncthreads();
        return tally.total;
    }

    // (ZZᵀ + diag(1/2c))·α = t on the active samples, and then w = Zᵀα.
    __device__ void solve_by_samples(int n_active, double* weights) const {
        const SymmetricSystem system(n_active, room);
        system.fill([&](int r, int c) {
            const int i = active[r];
            if (c == n_active) return targets[i];
            const double product = gram[int64(i) * n_samples + active[c]];
            return c == r ? product + 0.5 / costs[i] : product;
        });
        system.solve();
        for (int j = threadIdx.x; j < n_columns; j += BLOCK) {
            double sum = 0;
#pragma unroll 4
            for (int r = 0; r < n_active; ++r) sum = fma(system.solution(r), sample(active[r])[j], sum);
            weights[j] = sum;
        }
    }

    // (ZᵀCZ + ½I)·w = ZᵀCt on the active samples.
    __device__ void solve_by_columns(int n_active, double* weights) const {
        const SymmetricSystem system(n_columns, room);
        sum_products(n_active, 0.5, system);
        system.solve();
        for (int j = threadIdx.x; j < n_columns; j += BLOCK) weights[j] = system.solution(j);
    }

    // Write ZᵀCZ + ridge·I and ZᵀCt, over the active samples, into a system.
    //
    // The upper triangle is cut into patches, with t standing beside the columns of Z. When there
    // are fewer patches than threads, neighbouring lanes share the samples of one patch.
    __device__ void sum_products(int n_active, double ridge, const SymmetricSystem& system) const {
        const int n_across = n_columns / PATCH + 1, n_patches = n_across * (n_across + 1) / 2;
        int n_lanes = 1;
        while (n_lanes < WARP && 2 * n_lanes * n_patches <= BLOCK) n_lanes *= 2;
        const int lane = threadIdx.x % n_lanes, first_of_warp = threadIdx.x / WARP * WARP / n_lanes;
        for (int first = 0; first + first_of_warp < n_patches; first += BLOCK / n_lanes) {
            // Patches are numbered down each column of them. A spare lane has left > n_columns.
            int top = (first + threadIdx.x / n_lanes) * PATCH, left = 0;
            while (top > left) left += PATCH, top -= left;
            double sums[PATCH][PATCH] = {};
            for (int k = lane; k < n_active && left <= n_columns; k += n_lanes) {
                add_sample(active[k], top, left, sums);
            }
#pragma unroll
            for (int k = 0; k < PATCH * PATCH; ++k) {
                double sum = sums[k / PATCH][k % PATCH];
                for (int distance = n_lanes / 2; distance > 0; distance /= 2) {
                    sum += __shfl_xor_sync(WHOLE_WARP, sum, distance);
                }
                const int r = top + k / PATCH, c = left + k % PATCH;
                if (lane > 0 || r > c || r >= n_columns || c > n_columns) continue;
                system.row(r)[c] = sum + (c == r ? ridge : 0.0);
            }
        }
    }

    __device__ void add_sample(int i, int top, int left, double (&sums)[PATCH][PATCH]) const {
        const double* z = sample(i);
        double across[PATCH];
#pragma unroll
        for (int c = 0; c < PATCH; ++c) across[c] = left + c < n_columns ? z[left + c] : targets[i];
#pragma unroll
        for (int r = 0; r < PATCH; ++r) {
            const double down = costs[i] * z[min(top + r, n_columns - 1)];  // later rows are not kept
#pragma unroll
            for (int c = 0; c < PATCH; ++c) sums[r][c] = fma(down, across[c], sums[r][c]);
        }
    }

    // Tell whether any sample changes sides of the margin, by more than `slack`.
    __device__ bool any_crosses(const double* outputs, const double* new_outputs, double slack) const {
        bool crosses = false;
        for (int i = threadIdx.x; hinge && i < n_samples; i += BLOCK) {
            const double beyond = targets[i] * new_outputs[i] - 1;
            crosses |= costs[i] > 0 && (is_active(i, outputs[i]) ? beyond : -beyond) > slack;
        }
        return __syncthreads_or(crosses);
    }

    // The share of the way from the old point to the new one at which the objective is least.
    __device__ double search_line(
        const double* weights, const double* new_weights, const double* outputs,
        const double* new_outputs, double slack, int max_steps
    ) const {
        double own_slope = 0, own_curvature = 0;  // of ½‖w‖², halved as the samples' terms are
        for (int j = threadIdx.x; j < n_columns; j += BLOCK) {
            const double change = new_weights[j] - weights[j];
            own_slope += weights[j] * change / 2;
            own_curvature += change * change / 2;
        }
        double low = 0, high = infinity(), share = 1;
        for (int step = 0; step < max_steps; ++step) {
            double slope = own_slope, curvature = own_curvature;
            for (int i = threadIdx.x; i < n_samples; i += BLOCK) {
                const double change = new_outputs[i] - outputs[i];
                if (!is_active(i, outputs[i] + share * change)) continue;
                slope += costs[i] * (outputs[i] - targets[i]) * change;
                curvature += costs[i] * change * change;
            }
            slope = block_sum(slope);
            const double root = -slope / block_sum(curvature);
            if (fabs(root - share) <= slack * share) break;
            (root > share ? low : high) = share;
            share = low < root && root < high ? root : (low + high) / 2;
        }
        return share;
    }

    // Move to the best point on the way to the new one, and tell whether that is the optimum.
    __device__ bool advance(
        double* weights, const double* new_weights, double* outputs, const double* new_outputs,
        double slack, int max_steps
    ) const {
        if (!any_crosses(outputs, new_outputs, slack)) {
            for (int j = threadIdx.x; j < n_columns; j += BLOCK) weights[j] = new_weights[j];
            return true;
        }
        const double share = search_line(weights, new_weights, outputs, new_outputs, slack, max_steps);
        for (int j = threadIdx.x; j < n_columns; j += BLOCK) {
            weights[j] += share * (new_weights[j] - weights[j]);
        }
        for (int i = threadIdx.x; i < n_samples; i += BLOCK) {
            outputs[i] += share * (new_outputs[i] - outputs[i]);
        }
        return false;
    }
};

extern "C" __global__ void __launch_bounds__(BLOCK, 2) fit_linear(
    const double* __restrict__ samples,  // in  (designs, n_samples, width)
    const double* __restrict__ grams,    // in  (designs, n_samples, n_samples), if `has_gram`
    const double* __restrict__ targets,  // in  (designs, n_problems, n_samples)
    const double* __restrict__ costs,    // in  (designs, n_samples)
    int64 n_problems,
    int64 n_samples,
    int64 width,
    int64 n_columns,
    int64 has_gram,
    int64 hinge,
    double slack,
    int64 max_steps,
    int* active,      // workspace (designs, n_problems, n_samples)
    double* vectors,  // workspace (designs, n_problems, 2·n_samples + width)
    double* systems,  // workspace (designs, n_problems, system_length)
    int64 system_length,
    double* weights,           // in and out (designs, n_problems, width)
    bool* __restrict__ solved  // out (designs, n_problems)
) {
    const int64 own = blockIdx.x, design = own / n_problems;
    const Problem problem = {
        samples + design * n_samples * width,
        grams + has_gram * design * n_samples * n_samples,
        targets + own * n_samples,
        costs + design * n_samples,
        int(n_samples),
        int(width),
        int(n_columns),
        hinge != 0,
        active + own * n_samples,
        systems + own * system_length,
    };
    double* outputs = vectors + own * (2 * n_samples + width);
    double* new_outputs = outputs + n_samples;
    double* new_weights = new_outputs + n_samples;
    weights += own * width;

    problem.multiply(weights, outputs);
    for (int step = 0; step < max_steps; ++step) {
        const int n_active = problem.list_active(outputs);
        if (has_gram && n_active < n_columns) {
            problem.solve_by_samples(n_active, new_weights);
        } else {
            problem.solve_by_columns(n_active, new_weights);
        }
        __syncthreads();
        problem.multiply(new_weights, new_outputs);
        if (problem.advance(weights, new_weights, outputs, new_outputs, slack, max_steps)) {
            if (threadIdx.x == 0) solved[own] = true;
            return;
        }
    }
    if (threadIdx.x == 0) solved[own] = false;
}

// Tall data. A problem's samples are cut into slices of `slice_length`, and a step of the method is
// four launches: `sum_slices`, `solve_sums`, `multiply_slices` and `advance_linear`. The slices'
// sums are added in their own order, so scheduling changes no bit. A solved problem is left alone.

// Which slice a block has. Neighbours have the same samples for several problems, and share the cache.
struct Slice {
    int64 design, problem, number;  // `problem` counts on through the designs
    int64 first;
    int length;

    __device__ Slice(int64 n_problems, int64 n_samples, int64 slice_length) {
        const int64 n_slices = (n_samples + slice_length - 1) / slice_length;
        const int64 place = blockIdx.x / n_problems % n_slices;
        design = blockIdx.x / n_problems / n_slices;
        problem = design * n_problems + blockIdx.x % n_problems;
        number = problem * n_slices + place;
        first = place * slice_length;
        length = min(slice_length, n_samples - first);
    }
};

// outputs = Zw. A block takes one slice.
extern "C" __global__ void __launch_bounds__(BLOCK) multiply_slices(
    const double* __restrict__ samples,  // in  (designs, n_samples, width)
    const bool* __restrict__ solved,     // in  (designs, n_problems)
    int64 n_problems,
    int64 n_samples,
    int64 width,
    int64 n_columns,
    int64 slice_length,
    const double* __restrict__ weights,  // in  (designs, n_problems, width)
    double* __restrict__ outputs         // out (designs, n_problems, n_samples)
) {
    const Slice slice(n_problems, n_samples, slice_length);
    if (solved[slice.problem]) return;
    Problem part = {};
    part.samples = samples + (slice.design * n_samples + slice.first) * width;
    part.n_samples = slice.length, part.width = width, part.n_columns = n_columns;
    part.multiply(weights + slice.problem * width, outputs + slice.problem * n_samples + slice.first);
}

// Each slice's term of the system that `solve_by_columns` solves. A block takes one slice.
extern "C" __global__ void __launch_bounds__(BLOCK, 2) sum_slices(
    const double* __restrict__ samples,  // in  (designs, n_samples, width)
    const bool* __restrict__ solved,     // in  (designs, n_problems)
    int64 n_problems,
    int64 n_samples,
    int64 width,
    int64 n_columns,
    int64 slice_length,
    const double* __restrict__ targets,  // in  (designs, n_problems, n_samples)
    const double* __restrict__ costs,    // in  (designs, n_samples)
    int64 hinge,
    const double* __restrict__ outputs,  // in  (designs, n_problems, n_samples)
    int* active,                         // workspace (designs, n_problems, n_samples)
    double* __restrict__ sums            // out (designs, n_problems, slices, entries of a system)
) {
    const Slice slice(n_problems, n_samples, slice_length);
    if (solved[slice.problem]) return;
    const int64 in_design = slice.design * n_samples + slice.first;
    const int64 in_problem = slice.problem * n_samples + slice.first;
    Problem part = {};
    part.samples = samples + in_design * width;
    part.n_samples = slice.length, part.width = width, part.n_columns = n_columns;
    part.targets = targets + in_problem, part.costs = costs + in_design, part.hinge = hinge;
    part.active = active + in_problem;
    const int n_active = part.list_active(outputs + in_problem);
    sums += slice.number * SymmetricSystem::n_entries(n_columns);
    part.sum_products(n_active, slice.first == 0 ? 0.5 : 0.0, SymmetricSystem(sums, n_columns));
}

// Add up the slices' terms and solve. A block takes one problem.
extern "C" __global__ void __launch_bounds__(BLOCK) solve_sums(
    const bool* __restrict__ solved,  // in  (designs, n_problems)
    int64 width,
    int64 n_columns,
    int64 n_slices,
    double* sums,  // in  (designs, n_problems, n_slices, entries of a system), and then workspace
    double* __restrict__ new_weights  // out (designs, n_problems, width)
) {
    const int64 own = blockIdx.x, n_entries = SymmetricSystem::n_entries(n_columns);
    if (solved[own]) return;
    sums += own * n_slices * n_entries;
    const SymmetricSystem system(n_columns, sums);  // a large one replaces the first slice's term
    for (int64 e = threadIdx.x; e < n_entries; e += BLOCK) {
        double sum = 0;
#pragma unroll 8
        for (int64 slice = 0; slice < n_slices; ++slice) sum += sums[slice * n_entries + e];
        system.entries[e] = sum;
    }
    system.solve();
    for (int j = threadIdx.x; j < n_columns; j += BLOCK) new_weights[own * width + j] = system.solution(j);
}

// Move toward the new weights, and mark a problem that is solved. A block takes one, and reads no Z.
extern "C" __global__ void __launch_bounds__(BLOCK) advance_linear(
    const double* __restrict__ targets,  // in  (designs, n_problems, n_samples)
    const double* __restrict__ costs,    // in  (designs, n_samples)
    int64 hinge,
    int64 n_problems,
    int64 n_samples,
    int64 width,
    int64 n_columns,
    double slack,
    int64 max_steps,
    const double* __restrict__ new_weights,  // in  (designs, n_problems, width)
    const double* __restrict__ new_outputs,  // in  (designs, n_problems, n_samples)
    double* __restrict__ weights,            // in and out, as `new_weights`
    double* __restrict__ outputs,            // in and out, as `new_outputs`
    bool* solved                             // in and out (designs, n_problems)
) {
    const int64 own = blockIdx.x;
    if (solved[own]) return;
    Problem problem = {};
    problem.n_samples = n_samples, problem.n_columns = n_columns, problem.hinge = hinge;
    problem.targets = targets + own * n_samples, problem.costs = costs + own / n_problems * n_samples;
    const bool is_optimal = problem.advance(
        weights + own * width, new_weights + own * width, outputs + own * n_samples,
        new_outputs + own * n_samples, slack, max_steps
    );
    if (threadIdx.x == 0) solved[own] = is_optimal;
}
