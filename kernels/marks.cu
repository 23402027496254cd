// One block lists one row's marked columns and then its unmarked ones, each in ascending order.
// A thread owns a run of neighbouring columns, so one tally tells every thread where to write.
extern "C" __global__ void __launch_bounds__(BLOCK) marked_first(
    const bool* __restrict__ marks,  // in  (rows, n_columns)
    int64 n_columns,
    int64* __restrict__ columns,  // out (rows, n_columns)
    int* __restrict__ n_marked    // out (rows)
) {
    marks += blockIdx.x * n_columns;
    columns += blockIdx.x * n_columns;
    const int64 run = (n_columns + BLOCK - 1) / BLOCK;
    const int64 start = min(threadIdx.x * run, n_columns), stop = min(start + run, n_columns);

    int count = 0;
#pragma unroll 8
    for (int64 k = start; k < stop; ++k) count += marks[k];
    const Tally tally = block_tally(count);

    int64 next_marked = tally.before, next_unmarked = tally.total + start - tally.before;
#pragma unroll 8
    for (int64 k = start; k < stop; ++k) columns[marks[k] ? next_marked++ : next_unmarked++] = k;
    if (threadIdx.x == 0) n_marked[blockIdx.x] = tally.total;
}
