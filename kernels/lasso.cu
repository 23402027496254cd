// A segment of the non-negative lasso path, which gpufs/backends/numpy/lasso.py derives. One block
// walks one fold.
//
// With A the support and RᵀR = Q_AA⁻¹, the block holds F = R·Q[A, :], v = R·s_A and u = R·1. Then
//
//     Qβ = Fᵀv − λ·Fᵀu,    β_A = Rᵀv − λ·Rᵀu.
//
// Each of `rows` is a row of F and then a row of R, whose columns go by the members' places.
// `by_v` and `by_u` are the products of those m + |A| columns with v and u. An entry adds one term
// to each product, and an exit sums them afresh, so that nothing is lost by cancellation.
// A member's s is taken as Qβ + λ where it joins, which keeps β continuous.
//
// Thread t owns the columns t, t + BLOCK, ..., so neighbouring threads read neighbouring entries.
// It alone writes the places and the weights of the features with those numbers.

constexpr int OUTSIDE = -1, BARRED = -2;  // the places of features that are not members
constexpr int PANEL = 8;  // features of the starting support that share one pass over the rows

// A member's weight, or another feature's slack, as λ varies.
struct Line {
    double at_zero;
    double rate;
};

struct Support {
    const double* Q;
    const double* relevance;
    int m;
    double least_pivot;
    int* places;
    double* rows;     // (m, 2m)
    double* vectors;  // (PANEL + 4, 2m): see below
    int size;

    __device__ double* row(int k) const { return rows + int64(k) * 2 * m; }
    __device__ double& by_v(int c) const { return vectors[c]; }
    __device__ double& by_u(int c) const { return vectors[2 * m + c]; }
    __device__ double& v(int k) const { return vectors[4 * m + k]; }
    __device__ double& u(int k) const { return vectors[5 * m + k]; }
    __device__ double& normal(int k) const { return vectors[6 * m + k]; }
    __device__ double& start_relevance(int j) const { return vectors[7 * m + j]; }
    __device__ double* pending(int p) const { return vectors + (4 + p) * 2 * m; }

    __device__ Line line(int j) const {
        if (places[j] >= 0) return {by_v(m + places[j]), -by_u(m + places[j])};
        return {by_v(j) - relevance[j], 1 - by_u(j)};
    }

    // Make `pending` the features' rows of Q, less their parts along the rows so far.
    template <int COUNT>
    __device__ void project(const int (&features)[COUNT]) const {
        for (int c = threadIdx.x; c < m + size; c += BLOCK) {
            double rest[COUNT];
#pragma unroll
            for (int p = 0; p < COUNT; ++p) rest[p] = c < m ? Q[int64(features[p]) * m + c] : 0;
#pragma unroll 8
            for (int k = 0; k < size; ++k) {
                const double entry = row(k)[c];
#pragma unroll
                for (int p = 0; p < COUNT; ++p) rest[p] = fma(-row(k)[features[p]], entry, rest[p]);
            }
#pragma unroll
            for (int p = 0; p < COUNT; ++p) pending(p)[c] = rest[p];
        }
        __syncthreads();
    }

    // Let a feature in, or bar it if the members span it. `rest` is its row as `project` left it,
    // when there were `n_projected` members.
    __device__ void add(int feature, double s, const double* rest, int n_projected) {
        auto remainder = [&](int c) {
            double value = c < m + n_projected ? rest[c] : 0;
            for (int k = n_projected; k < size; ++k) value = fma(-row(k)[feature], row(k)[c], value);
            return value;
        };
        const double pivot = remainder(feature);
        const bool is_spanned = pivot < least_pivot;
        if (threadIdx.x == unsigned(feature) % BLOCK) places[feature] = is_spanned ? BARRED : size;
        if (!is_spanned) {
            const double scale = 1 / sqrt(pivot);
            const double new_v = scale * (s - by_v(feature));
            const double new_u = scale * (1 - by_u(feature));
            for (int c = threadIdx.x; c <= m + size; c += BLOCK) {
                const bool is_new = c == m + size;
                const double entry = row(size)[c] = is_new ? scale : scale * remainder(c);
                if (c == feature) continue;  // others are reading its slack, and a member needs none
                by_v(c) = fma(new_v, entry, is_new ? 0 : by_v(c));
                by_u(c) = fma(new_u, entry, is_new ? 0 : by_u(c));
            }
            for (int k = threadIdx.x; k < size; k += BLOCK) row(k)[m + size] = 0;
            if (threadIdx.x == 0) {
                v(size) = new_v;
                u(size) = new_u;
            }
            ++size;
        }
        __syncthreads();
    }

    __device__ void add_all(const double* weights, double penalty) {
        for (int j = threadIdx.x; j < m; j += BLOCK) {
            double sum = 0;
#pragma unroll 8
            for (int i = 0; i < m; ++i) {
                if (weights[i] > 0) sum = fma(weights[i], Q[int64(i) * m + j], sum);
            }
            start_relevance(j) = sum + penalty;
        }

        auto next_after = [&](int j) {
            do ++j;
            while (j < m && !(weights[j] > 0));
            return j;
        };
        int feature = next_after(-1);
        while (feature < m) {
            int panel[PANEL] = {feature};
#pragma unroll
            for (int p = 1; p < PANEL; ++p) panel[p] = min(next_after(panel[p - 1]), m - 1);
            project(panel);
            const int n_projected = size;
            for (int p = 0; p < PANEL && feature < m; ++p) {
                add(feature, start_relevance(feature), pending(p), n_projected);
                feature = next_after(feature);
            }
        }
    }

    // Reflect the rows so that only the last involves the member at `place`, and drop that row.
    // The last member takes the place.
    __device__ void remove(int place) {
        const int last = size - 1;
        double squares = 0;
        for (int k = threadIdx.x; k < size; k += BLOCK) {
            normal(k) = row(k)[m + place];
            squares = fma(normal(k), normal(k), squares);
        }
        const double corner = row(last)[m + place];
        const double length = copysign(sqrt(block_sum(squares)), corner);
        const double last_normal = corner + length, scale = 1 / (length * last_normal);

        // The normal is that column of R plus `length` in the last row.
        const double along_v = scale * fma(length, v(last), by_v(m + place));
        const double along_u = scale * fma(length, u(last), by_u(m + place));
        for (int k = threadIdx.x; k < last; k += BLOCK) {
            v(k) = fma(-along_v, normal(k), v(k));
            u(k) = fma(-along_u, normal(k), u(k));
        }
        __syncthreads();

        for (int c = threadIdx.x; c < m + last; c += BLOCK) {
            const int from = c == m + place ? m + last : c;
            double along = last_normal * row(last)[from];
#pragma unroll 8
            for (int k = 0; k < last; ++k) along = fma(normal(k), row(k)[from], along);
            along *= scale;
            reflect_column(from, c, along, last);
        }
        for (int j = threadIdx.x; j < m; j += BLOCK) {
            const bool is_freed = places[j] == BARRED && relevance[j] > -infinity();
            if (places[j] == place || is_freed) places[j] = OUTSIDE;
            if (places[j] == last) places[j] = place;
        }
        size = last;
        __syncthreads();
    }

    // A panel is read before any of it is written, since a load cannot overtake a store.
    __device__ void reflect_column(int from, int to, double along, int n_rows) const {
        double with_v = 0, with_u = 0;
        for (int first = 0; first < n_rows; first += PANEL) {
            double entries[PANEL];
#pragma unroll
            for (int p = 0; p < PANEL; ++p) {
                const int k = first + p;
                if (k >= n_rows) break;
                entries[p] = fma(-along, normal(k), row(k)[from]);
                with_v = fma(v(k), entries[p], with_v);
                with_u = fma(u(k), entries[p], with_u);
            }
#pragma unroll
            for (int p = 0; p < PANEL; ++p) {
                if (first + p < n_rows) row(first + p)[to] = entries[p];
            }
        }
        by_v(to) = with_v;
        by_u(to) = with_u;
    }
};

// Each breakpoint is the greatest λ at which a weight or slack reaches 0. Among ties, the feature of
// lowest index enters or leaves. A fold that ends early repeats its last breakpoint, or its start.
extern "C" __global__ void __launch_bounds__(BLOCK, 1) walk_lasso(
    const double* __restrict__ Q,                // in  (folds, m, m)
    const double* __restrict__ relevance,        // in  (folds, m); −inf never enters
    const double* __restrict__ start_weights,    // in  (folds, m)
    const double* __restrict__ start_penalties,  // in  (folds)
    int64 first_fold,
    int64 m,
    int64 n_breakpoints,
    int64 max_pivots,
    double same_penalty,
    double last_penalty,
    double least_rate,
    double least_pivot,
    int* places,        // workspace (blocks, m)
    double* rows,       // workspace (blocks, m, 2m)
    double* vectors,    // workspace (blocks, PANEL + 4, 2m)
    double* penalties,  // out (folds, n_breakpoints)
    double* weights     // out (folds, n_breakpoints, m)
) {
    const int64 block = blockIdx.x, fold = first_fold + block;
    relevance += fold * m;
    start_weights += fold * m;
    places += block * m;
    rows += block * m * 2 * m;
    vectors += block * (PANEL + 4) * 2 * m;
    penalties += fold * n_breakpoints;
    weights += fold * n_breakpoints * m;

    Support support = {Q + fold * m * m, relevance, int(m), least_pivot, places, rows, vectors, 0};
    for (int j = threadIdx.x; j < m; j += BLOCK) {
        places[j] = relevance[j] > -infinity() ? OUTSIDE : BARRED;
        support.by_v(j) = 0;
        support.by_u(j) = 0;
    }
    double penalty = start_penalties[fold];
    if (penalty > 0) support.add_all(start_weights, penalty);

    auto reaches_zero = [&](int j) {
        const Line line = support.line(j);
        if (places[j] == BARRED || !(line.rate > least_rate)) return 0.0;
        if (line.at_zero + penalty * line.rate < same_penalty) return penalty;  // 0 but for rounding
        return fmin(-line.at_zero / line.rate, penalty);
    };
    int64 n_found = 0;
    for (int64 n_pivots = 0; n_pivots < max_pivots && penalty > 0; ++n_pivots) {
        double next_penalty = 0;
        for (int j = threadIdx.x; j < m; j += BLOCK) next_penalty = fmax(next_penalty, reaches_zero(j));
        next_penalty = block_max(next_penalty);
        const bool is_end = next_penalty < last_penalty;
        const bool is_breakpoint = is_end || next_penalty < penalty - same_penalty;
        if (is_end) next_penalty = 0;

        int feature = m;
        for (int j = threadIdx.x; j < m; j += BLOCK) {
            const bool is_due = !is_end && reaches_zero(j) >= next_penalty - same_penalty;
            if (is_due) feature = min(feature, j);
            if (!is_breakpoint) continue;
            const Line line = support.line(j);
            const double weight = line.at_zero + next_penalty * line.rate;
            const bool stays = places[j] >= 0 && !is_due && weight > same_penalty;
            weights[n_found * m + j] = stays ? weight : 0;
        }
        if (is_breakpoint) {
            penalty = next_penalty;
            if (threadIdx.x == 0) penalties[n_found] = penalty;
            ++n_found;
            if (is_end || n_found == n_breakpoints) break;
        }

        feature = block_min(feature);
        const int place = places[feature];
        if (place >= 0) {
            support.remove(place);
        } else {
            support.project<1>({feature});
            const double s = support.by_v(feature) + penalty * (1 - support.by_u(feature));
            support.add(feature, s, support.pending(0), support.size);
        }
    }

    const double* latest = n_found > 0 ? weights + (n_found - 1) * m : start_weights;
    for (int64 b = n_found; b < n_breakpoints; ++b) {
        for (int j = threadIdx.x; j < m; j += BLOCK) weights[b * m + j] = latest[j];
        if (threadIdx.x == 0) penalties[b] = penalty;
    }
}
