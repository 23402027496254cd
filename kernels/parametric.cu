// The parametric simplex method, which gpufs/backends/parametric.py derives. One block walks one
// path. Its coordinates are `width` weights, and then `n_samples` residuals.
//
// B⁻¹ has a row for each free weight and a column for each held sample. It stays in global memory,
// where neighbouring threads read neighbouring columns. `forces` is Aᵀ·(the rates of the free
// samples' duals).
//
// Thread t owns the coordinates t, t + BLOCK, ...; no other writes their values, slopes or sides.

enum Outcome { PAUSED, STOPPED, ENDED, STALLED };

struct First {
    double time;
    int who;
};

// The least time that any thread offers, and of equals the lowest index.
__device__ inline First block_first(First own) {
    const double time = block_min(own.time);
    return {time, block_min(own.time == time ? own.who : 0x7fffffff)};
}

struct Vertex {
    const double* columns;  // Aᵀ: (width, n_samples)
    const double* rows;     // A: (n_samples, width)
    const double* low;      // the limits of each slope; those of a sample are for C = 1
    const double* high;
    int width, n_samples, room;
    int* sides;
    int* lists;       // workspace: S, E, and each coordinate's place in them
    double* vertex;   // the exact values, the slopes, and their rates
    double* vectors;  // workspace: see below
    int size;         // of B

    __device__ int length() const { return width + n_samples; }
    __device__ int& free_weight(int s) const { return lists[s]; }
    __device__ int& held_sample(int e) const { return lists[room + e]; }
    __device__ int& place(int c) const { return lists[2 * room + c]; }
    __device__ double& exact(int c) const { return vertex[c]; }
    __device__ double& slope(int c) const { return vertex[length() + c]; }
    __device__ double& rate(int c) const { return vertex[2 * length() + c]; }
    __device__ double& value(int c) const { return vectors[c]; }
    __device__ double& move(int c) const { return vectors[length() + c]; }
    __device__ double& force(int j) const { return vectors[2 * length() + j]; }
    __device__ double& by_free(int s) const { return vectors[3 * length() + s]; }
    __device__ double& by_held(int e) const { return vectors[3 * length() + room + e]; }
    __device__ double& inverse(int s, int e) const {
        return vectors[3 * length() + int64(2 + s) * room + e];
    }
    __device__ double entry(int i, int j) const { return rows[int64(i) * width + j]; }
    __device__ double limit(int c) const { return sides[c] > 0 ? high[c] : sides[c] ? low[c] : 0; }

    // Weight j's column times `by_held`, and sample i's row times `by_free`.
    __device__ double over_held(int j) const {
        double sum = 0;
        for (int e = 0; e < size; ++e) sum = fma(by_held(e), entry(held_sample(e), j), sum);
        return sum;
    }

    __device__ double over_free(int i) const {
        double sum = 0;
        for (int s = 0; s < size; ++s) {
            sum = fma(by_free(s), columns[int64(free_weight(s)) * n_samples + i], sum);
        }
        return sum;
    }

    // by_held = B⁻ᵀ·vector, and by_free = B⁻¹·vector. Both end with a barrier.
    template <typename Vector>
    __device__ void solve_transposed(Vector vector) const {
        for (int e = threadIdx.x; e < size; e += BLOCK) {
            double sum = 0;
            for (int s = 0; s < size; ++s) sum = fma(vector(free_weight(s)), inverse(s, e), sum);
            by_held(e) = sum;
        }
        __syncthreads();
    }

    template <typename Vector>
    __device__ void solve(Vector vector) const {
        for (int s = threadIdx.x; s < size; s += BLOCK) {
            double sum = 0;
            for (int e = 0; e < size; ++e) sum = fma(inverse(s, e), vector(held_sample(e)), sum);
            by_free(s) = sum;
        }
        __syncthreads();
    }

    // Write element(s, e) over all of B⁻¹, with a warp to a row. It ends with a barrier.
    template <typename Element>
    __device__ void rewrite(Element element) const {
        for (int s = threadIdx.x / WARP; s < size; s += BLOCK / WARP) {
            for (int e = threadIdx.x % WARP; e < size; e += WARP) inverse(s, e) = element(s, e);
        }
        __syncthreads();
    }

    // Update B⁻¹ for a new row of B. `by_held` is that row's product with B⁻¹, and `by_free` is
    // the column of B⁻¹ that belongs to the old one.
    __device__ void exchange(int row) const {
        const double scale = 1 / by_held(row);
        rewrite([&](int s, int e) {
            const double column = scale * by_free(s);
            return e == row ? column : fma(-column, by_held(e), inverse(s, e));
        });
    }

    // Give B a weight's column, and a row that holds it at zero. Leaves that row's column of B⁻¹
    // in `by_free`, and both lists unchanged but for the new weight.
    __device__ void add_weight(int j) {
        if (threadIdx.x == 0) {
            free_weight(size) = j;
            place(j) = size;
            by_free(size) = inverse(size, size) = 1;
        }
        solve([&](int i) { return -entry(i, j); });
        for (int s = threadIdx.x; s < size; s += BLOCK) {
            inverse(s, size) = by_free(s);
            inverse(size, s) = 0;
        }
        ++size;
    }

    // Make sample i's row that of B, in place of `row`.
    __device__ void hold_sample(int i, int row) const {
        if (threadIdx.x == 0) {
            held_sample(row) = i;
            place(width + i) = row;
        }
        solve_transposed([&](int j) { return entry(i, j); });
        exchange(row);
    }

    // Hold weight j at zero in place of `row`, and move the last row and column into their gaps.
    __device__ void hold_weight(int j, int row) {
        const int gap = place(j), last = size - 1;
        solve_transposed([&](int other) { return other == j ? 1.0 : 0.0; });
        exchange(row);
        --size;
        if (threadIdx.x == 0 && gap < last) {
            free_weight(gap) = free_weight(last);
            place(free_weight(gap)) = gap;
        }
        if (threadIdx.x == 0 && row < last) {
            held_sample(row) = held_sample(last);
            place(width + held_sample(row)) = row;
        }
        rewrite([&](int s, int e) { return inverse(s == gap ? last : s, e == row ? last : e); });
    }

    // Build B⁻¹ a free weight at a time, each with the unused held sample of greatest pivot.
    __device__ bool factor() {
        for (int c = threadIdx.x; c < length(); c += BLOCK) move(c) = c >= width && sides[c] == 0;
        for (int j = 0; j < width; ++j) {
            if (sides[j] == 0) continue;
            add_weight(j);
            First best = {0, 0};
            for (int c = threadIdx.x; c < length(); c += BLOCK) {
                const double pivot = move(c) ? -fabs(over_free(c - width)) : 0.0;
                if (pivot < best.time) best = {pivot, c};
            }
            best = block_first(best);
            if (best.time == 0) return false;
            if (best.who % BLOCK == int(threadIdx.x)) move(best.who) = 0;
            hold_sample(best.who - width, size - 1);
        }
        return true;
    }

    // Compute values and slopes afresh. Each second solve removes the first one's rounding.
    __device__ void start(const double* targets, double C) const {
        for (int c = threadIdx.x; c < length(); c += BLOCK) {
            value(c) = c < width ? 0.0 : targets[c - width];
            exact(c) = c < width ? 0.0 : targets[n_samples + c - width];
            if (c < width) {
                double sum = 0;
                for (int i = 0; i < n_samples; ++i) sum = fma(limit(width + i), entry(i, c), sum);
                force(c) = sum;
            }
            rate(c) = c < width ? force(c) : limit(c);
            slope(c) = C * rate(c);
        }
        __syncthreads();
        for (int pass = 0; pass < 4; ++pass) {
            double* values = pass < 2 ? &value(0) : &exact(0);
            solve([&](int i) { return values[width + i]; });
            solve_transposed([&](int j) { return limit(j) - slope(j); });
            for (int c = threadIdx.x; c < length(); c += BLOCK) {
                if (c < width) {
                    if (sides[c]) values[c] += by_free(place(c));
                    slope(c) += over_held(c);
                } else {
                    values[c] -= over_free(c - width);
                    if (!sides[c]) slope(c) += by_held(place(c));
                }
            }
            __syncthreads();
        }
    }

    // How far C can rise until a held slope meets a limit. `who` is 2·coordinate + (side > 0).
    __device__ First first_slope(double C, double least_rate) const {
        solve_transposed([&](int j) { return -force(j); });
        First first = {infinity(), 0};
        for (int c = threadIdx.x; c < length(); c += BLOCK) {
            const bool is_sample = c >= width;
            if (!is_sample) rate(c) = force(c) + over_held(c);
            if (sides[c]) continue;
            if (is_sample) rate(c) = by_held(place(c));
            const double upward = rate(c) - (is_sample ? high[c] : 0.0);
            const double downward = (is_sample ? low[c] : 0.0) - rate(c);
            const bool is_up = upward > downward;
            const double scale = is_sample ? C : 1.0, speed = is_up ? upward : downward;
            const double gap = is_up ? scale * high[c] - slope(c) : slope(c) - scale * low[c];
            const double time = speed > least_rate ? fmax(gap, 0.0) / speed : infinity();
            if (time < first.time) first = {time, 2 * c + is_up};
        }
        return block_first(first);
    }

    // Free a coordinate, and return the one that is held in its place, or −1.
    __device__ int pivot(int freed, int side, double least_pivot) {
        const int row = freed < width ? size : place(freed);
        const double sense = freed < width ? side : -side;
        if (freed < width) add_weight(freed);
        double fastest = 0;
        for (int s = threadIdx.x; s < size; s += BLOCK) {
            if (freed >= width) by_free(s) = inverse(s, row);
            fastest = fmax(fastest, fabs(by_free(s)));
        }
        const double least_speed = least_pivot * block_max(fastest);

        First first = {infinity(), 0};
        for (int c = threadIdx.x; c < length(); c += BLOCK) {
            if (c < width) {
                move(c) = sides[c] || c == freed ? sense * by_free(place(c)) : 0.0;
            } else {
                move(c) = -sense * over_free(c - width);
            }
            const double speed = -sides[c] * move(c);
            if (speed <= least_speed || !(high[c] > low[c])) continue;
            const double time = fmax(sides[c] * value(c), 0.0) / speed;
            if (time < first.time) first = {time, c};
        }
        first = block_first(first);
        if (first.time == infinity()) return -1;

        const int held = first.who;
        const double distance = -value(held) / move(held);
        const double exact_distance = -exact(held) / move(held);
        const double freed_rate = side > 0 ? high[freed] : low[freed];
        const double held_rate = rate(held);
        if (held < width) {
            hold_weight(held, row);
        } else {
            hold_sample(held - width, row);
        }
        for (int c = threadIdx.x; c < length(); c += BLOCK) {
            value(c) = c == held ? 0.0 : fma(distance, move(c), value(c));
            exact(c) = c == held ? 0.0 : fma(exact_distance, move(c), exact(c));
            if (c == held) sides[c] = 0;
            if (c == freed) sides[c] = side;
            if (c == freed && c >= width) rate(c) = freed_rate;
            if (c < width && freed >= width) force(c) += freed_rate * entry(freed - width, c);
            if (c < width && held >= width) force(c) -= held_rate * entry(held - width, c);
        }
        return held;
    }

    __device__ double norm() const {
        double sum = 0;
        for (int j = threadIdx.x; j < width; j += BLOCK) {
            if (sides[j]) sum += high[j] * fabs(exact(j));
        }
        return block_sum(sum);
    }
};

extern "C" __global__ void __launch_bounds__(BLOCK, 1) walk(
    const double* __restrict__ columns,      // in  (groups, width, n_samples)
    const double* __restrict__ rows,         // in  (groups, n_samples, width)
    const double* __restrict__ low,          // in  (groups, coordinates)
    const double* __restrict__ high,         // in  (groups, coordinates)
    const double* __restrict__ targets,      // in  (groups, 2, n_samples)
    const double* __restrict__ least_rates,  // in  (groups)
    const double* __restrict__ stops,        // in  (paths), which are (groups, n_problems)
    int64 n_problems,
    int64 width,
    int64 n_samples,
    int64 room,  // for B⁻¹
    int64 most_pivots,
    int64 n_duals,
    double same_C,
    double least_pivot,
    double least_weight,
    int* lists,         // workspace (paths, 2·room + coordinates)
    double* vectors,    // workspace (paths, 3·coordinates + (2 + room)·room)
    int* sides,         // in and out (paths, coordinates)
    double* Cs,         // in and out (paths)
    int* outcomes,      // out (paths)
    int* pivot_counts,  // out (paths)
    int* moves,         // out (paths, most_pivots, 3)
    double* traces,     // out (paths, most_pivots, 2)
    double* entries,    // out (paths, 2, width)
    double* duals,      // out (paths, n_duals, n_samples)
    double* vertices    // out (paths, 3, coordinates)
) {
    const int64 own = blockIdx.x, group = own / n_problems, length = width + n_samples;
    Vertex vertex = {
        columns + group * width * n_samples,
        rows + group * width * n_samples,
        low + group * length,
        high + group * length,
        int(width),
        int(n_samples),
        int(room),
        sides + own * length,
        lists + own * (2 * room + length),
        vertices + own * 3 * length,
        vectors + own * (3 * length + (2 + room) * room),
        0,
    };
    entries += own * 2 * width;
    for (int j = threadIdx.x; j < width; j += BLOCK) {
        entries[j] = infinity();
        entries[width + j] = 0;
    }
    for (int c = threadIdx.x; c < length; c += BLOCK) {
        vertex.exact(c) = vertex.slope(c) = vertex.rate(c) = 0;
    }

    const auto keep_dual = [&](int64 first, int64 last) {
        for (int64 step = first; step < last && step < n_duals; ++step) {
            double* dual = duals + (own * n_duals + step) * n_samples;
            for (int c = threadIdx.x; c < length; c += BLOCK) {
                if (c >= width) dual[c - width] = vertex.slope(c);
            }
        }
    };

    const double stop = stops[own];
    double C = Cs[own];
    int n_pivots = 0;
    Outcome outcome = vertex.factor() ? PAUSED : STALLED;
    if (outcome == PAUSED) vertex.start(targets + group * 2 * n_samples, C);
    keep_dual(0, 1);
    while (outcome == PAUSED && n_pivots < most_pivots) {
        const First first = vertex.first_slope(C, least_rates[group]);
        const double rise = first.time > same_C * C ? first.time : 0.0;
        for (int j = threadIdx.x; rise > 0 && j < width; j += BLOCK) {
            const double weight = fabs(vertex.exact(j));
            if (weight > least_weight && entries[j] == infinity()) {
                entries[j] = C;
                entries[width + j] = weight;
            }
        }
        if (rise == infinity()) {
            outcome = ENDED;
            continue;
        }
        const double next_C = fmin(C + rise, stop);
        for (int c = threadIdx.x; c < length; c += BLOCK) {
            vertex.slope(c) += (next_C - C) * vertex.rate(c);
        }
        if (C + rise > stop) outcome = STOPPED;
        C = next_C;
        if (outcome == STOPPED) continue;
        keep_dual(n_pivots + 1, n_pivots + 2);

        const int freed = first.who / 2, side = first.who % 2 ? 1 : -1;
        const int held = vertex.pivot(freed, side, least_pivot);
        if (held < 0) {
            outcome = STALLED;
            continue;
        }
        const double norm = vertex.norm();
        if (threadIdx.x == 0) {
            const int64 at = own * most_pivots + n_pivots;
            moves[3 * at] = freed, moves[3 * at + 1] = side, moves[3 * at + 2] = held;
            traces[2 * at] = C, traces[2 * at + 1] = norm;
        }
        ++n_pivots;
    }
    keep_dual(n_pivots + 1, n_duals);
    if (threadIdx.x == 0) Cs[own] = C, outcomes[own] = outcome, pivot_counts[own] = n_pivots;
}
