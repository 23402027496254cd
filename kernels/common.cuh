// Placed before every kernel file. NVRTC has no standard headers, so nothing is included.
//
// Every grid is one-dimensional, with BLOCK threads a block, and every array is C-contiguous.
// The launcher defines BLOCK. Offsets are 64-bit, since 46,341² overflows an int.

typedef long long int64;
typedef unsigned long long uint64;
typedef unsigned char uint8;

[[maybe_unused]] constexpr int WARP = 32;
[[maybe_unused]] constexpr unsigned WHOLE_WARP = 0xffffffffu;

__device__ inline double infinity() { return __longlong_as_double(0x7ff0000000000000LL); }

__device__ inline int64 thread_number() { return int64(blockIdx.x) * BLOCK + threadIdx.x; }
