// The elementwise part of an ADMM step for the L1 discriminant, between its two matrix products.
//
// A problem's coordinates are its weights and then its fitted values. The objective has one kink
// in each, at `place`, with the slopes `left` and `right`; those of the fitted values scale with C.
// Given r, the state reflected through the objective's proximal point, and its projection h on the
// rows of the factorised basis,
//
//     image = sign·(2h − r)                        r, reflected through the graph of the matrix
//     s     = image + (anchor − image)/(age + 2)   Halpern's pull toward the last restart
//     r     = s − 2·clip(s − place, step·left, step·right)
//
// A thread owns one coordinate of one problem, so there is nothing to synchronise.
extern "C" __global__ void admm_step(
    const double* __restrict__ place,  // in  (groups, n_coordinates)
    const double* __restrict__ left,   // in  likewise; may be −inf
    const double* __restrict__ right,  // in  likewise; may be +inf
    const double* __restrict__ Cs,     // in  (groups, n_problems)
    const double* __restrict__ steps,  // in  (groups, n_problems): 1/ρ
    const double* __restrict__ ages,   // in  (groups, n_problems): steps from restart to last check
    int64 done,                        // steps since that check
    double sign,
    const double* __restrict__ anchor,     // in  (groups, n_problems, n_coordinates)
    const double* __restrict__ projected,  // in  likewise: h
    double* __restrict__ reflected,        // in and out, likewise: r
    double* __restrict__ state,            // out likewise: s
    int64 n_groups,
    int64 n_problems,
    int64 n_coordinates,
    int64 n_weights
) {
    const int64 k = thread_number();
    if (k >= n_groups * n_problems * n_coordinates) return;
    const int64 problem = k / n_coordinates, coordinate = k % n_coordinates;
    const int64 kink = problem / n_problems * n_coordinates + coordinate;

    const double image = sign * (2 * projected[k] - reflected[k]);
    const double s = image + 1 / (ages[problem] + done + 2) * (anchor[k] - image);
    const double step = coordinate < n_weights ? steps[problem] : steps[problem] * Cs[problem];
    state[k] = s;
    reflected[k] = s - 2 * fmin(fmax(s - place[kink], step * left[kink]), step * right[kink]);
}
