// Runs CUDA kernels on a CPU, one block at a time, with a fiber for each thread.
//
// Warps are taken in shuffled order and each runs ahead to the block's next barrier, so a missing
// barrier gives a wrong answer. A barrier or shuffle that only some threads reach is an error.
// Missing atomics, races between blocks and speed are invisible here.

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <numeric>
#include <random>
#include <type_traits>
#include <utility>

#if defined(__x86_64__) && defined(__linux__)
// Thirty times faster than swapcontext, which makes a system call.
extern "C" void emulator_switch(void** from, void* to);
asm(".pushsection .text\n.globl emulator_switch\n.hidden emulator_switch\nemulator_switch:\n"
    "push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
    "mov %rsp, (%rdi); mov %rsi, %rsp\n"
    "pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp; ret\n.popsection");

struct Context {
    void* top;
    void start(char* stack, size_t size, void (*entry)()) {
        void** frame = reinterpret_cast<void**>(stack + size) - 8;
        frame[6] = reinterpret_cast<void*>(entry);  // above six registers, as if `entry` were called
        top = frame;
    }
    void switch_to(Context& other) { emulator_switch(&top, other.top); }
};
#else
#include <ucontext.h>

struct Context {
    ucontext_t state;
    void start(char* stack, size_t size, void (*entry)()) {
        getcontext(&state);
        state.uc_stack = {};
        state.uc_stack.ss_sp = stack;
        state.uc_stack.ss_size = size;
        makecontext(&state, entry, 0);
    }
    void switch_to(Context& other) { swapcontext(&state, &other.state); }
};
#endif

static struct { unsigned x; } threadIdx, blockIdx;

namespace emulator {

enum Stop { DONE, BARRIER, SHUFFLE, BALLOT };
constexpr int LANES = 32, MAX_THREADS = 1024, STACK = 32768 + 64;

struct Fiber {
    Context context;
    Stop stop;
    int line;  // of the barrier or shuffle at which it waits
    unsigned long long offered, taken;
    int partner;
};

static Fiber fibers[MAX_THREADS];
alignas(64) static char stacks[MAX_THREADS][STACK];
static Context scheduler;
static std::function<void()> kernel;
static std::minstd_rand shuffler;

static unsigned long long wait(Stop stop, int line, unsigned long long offered, int partner = 0) {
    Fiber& self = fibers[threadIdx.x];
    self.stop = stop, self.line = line, self.offered = offered, self.partner = partner;
    self.context.switch_to(scheduler);
    return self.taken;
}

static void thread_main() {
    kernel();
    wait(DONE, 0, 0);
}

static bool together(const Fiber* first, int count) {
    return std::all_of(first, first + count, [=](const Fiber& other) {
        return other.stop == first->stop && other.line == first->line;
    });
}

// Run one warp until it reaches a barrier or ends. Returns false if its lanes part ways.
static bool run_warp(int warp) {
    Fiber* lanes = fibers + warp * LANES;
    while (true) {
        const unsigned scramble = shuffler() % LANES;
        for (int turn = 0; turn < LANES; ++turn) {
            threadIdx.x = warp * LANES + (turn ^ scramble);
            scheduler.switch_to(fibers[threadIdx.x].context);
        }
        if (!together(lanes, LANES)) return false;
        if (lanes->stop == SHUFFLE) {
            for (int lane = 0; lane < LANES; ++lane) lanes[lane].taken = lanes[lanes[lane].partner].offered;
        } else if (lanes->stop == BALLOT) {
            unsigned long long votes = 0;
            for (int lane = 0; lane < LANES; ++lane) votes |= lanes[lane].offered << lane;
            for (int lane = 0; lane < LANES; ++lane) lanes[lane].taken = votes;
        } else {
            return true;
        }
    }
}

static bool run_block(int n_threads) {
    int warps[MAX_THREADS / LANES];
    const int n_warps = n_threads / LANES;
    std::iota(warps, warps + n_warps, 0);
    for (int t = 0; t < n_threads; ++t) fibers[t].context.start(stacks[t], STACK, thread_main);
    while (true) {
        std::shuffle(warps, warps + n_warps, shuffler);
        if (!std::all_of(warps, warps + n_warps, run_warp) || !together(fibers, n_threads)) return false;
        if (fibers->stop == DONE) return true;
        const bool any = std::any_of(fibers, fibers + n_threads, [](Fiber& f) { return f.offered; });
        for (int t = 0; t < n_threads; ++t) fibers[t].taken = any;
    }
}

template <typename T>
T shuffle_xor(int line, T value, int distance) {
    unsigned long long bits = 0;
    std::memcpy(&bits, &value, sizeof value);
    bits = wait(SHUFFLE, line, bits, (threadIdx.x % LANES) ^ distance);
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

// A parameter's type as the compiler sees it, in the letters that emulator.py uses.
template <typename T>
constexpr int type_code() {
    using Value = std::remove_cv_t<std::remove_pointer_t<T>>;
    if (std::is_same_v<Value, bool>) return std::is_pointer_v<T> << 16 | 'b' << 8 | 1;
    const char kind = std::is_floating_point_v<Value> ? 'f' : std::is_signed_v<Value> ? 'i' : 'u';
    return std::is_pointer_v<T> << 16 | kind << 8 | sizeof(Value);
}

template <typename... Parameter, size_t... K>
void call(void (*function)(Parameter...), void** arguments, std::index_sequence<K...>) {
    function(*static_cast<Parameter*>(arguments[K])...);
}

// Returns an error message, or null.
template <typename... Parameter>
const char* launch(void (*function)(Parameter...), unsigned n_blocks, int n_threads,
                   int n_arguments, void** arguments, const int* type_codes) {
    const int expected[] = {type_code<Parameter>()...};
    if (n_arguments != sizeof...(Parameter) || !std::equal(expected, std::end(expected), type_codes))
        return "the arguments do not have the types of the kernel's parameters";
    if (n_threads % LANES || n_threads > MAX_THREADS) return "a block must be whole warps";
    kernel = [=] { call(function, arguments, std::index_sequence_for<Parameter...>()); };
    shuffler.seed(n_blocks);
    for (unsigned block = n_blocks; block-- > 0;) {  // backwards, since no order is promised
        blockIdx.x = block;
        if (!run_block(n_threads)) return "a barrier or shuffle was reached by only some threads";
    }
    return nullptr;
}

}  // namespace emulator

#define __global__
#define __device__
#define __host__
#define __threadfence()
#define __launch_bounds__(...)
#define __shared__ static
#define __syncthreads() emulator::wait(emulator::BARRIER, __LINE__, 0)
#define __syncthreads_or(vote) emulator::wait(emulator::BARRIER, __LINE__, bool(vote))
#define __shfl_xor_sync(mask, value, distance) emulator::shuffle_xor(__LINE__, value, distance)
#define __ballot_sync(mask, vote) unsigned(emulator::wait(emulator::BALLOT, __LINE__, bool(vote)))
#define __popc __builtin_popcount
#define __popcll __builtin_popcountll

inline double __longlong_as_double(long long bits) {
    double value;
    std::memcpy(&value, &bits, sizeof value);
    return value;
}

inline long long __double_as_longlong(double value) {
    long long bits;
    std::memcpy(&bits, &value, sizeof bits);
    return bits;
}

inline int atomicAdd(int* address, int value) { return std::exchange(*address, *address + value); }

using std::max;
using std::min;
