/* Launching kernels on a run's current lane. A failed run launches nothing, and a failed launch fails the run, so a
 * row of launches needs only its last status checked. */
#ifndef TOPO_CORE_LAUNCH_CUH
#define TOPO_CORE_LAUNCH_CUH

#include <cuda_runtime.h>

#include "core/portable.h"
#include "topo/run.h"

cudaStream_t topo_stream(topo_run *run);

/* Turns a CUDA error into the run's failure. */
topo_status topo_check_cuda(topo_run *run, cudaError_t error, const char *what);
#define TOPO_CUDA_TRY(run, call) TOPO_TRY(topo_check_cuda(run, call, #call))

topo_status topo_before_launch(topo_run *run, const void *kernel, size_t shared_bytes);
topo_status topo_after_launch(topo_run *run, const char *name, int line);

template <typename... Parameters, typename... Arguments>
topo_status topo_launch(topo_run *run, const char *name, int line, void (*kernel)(Parameters...), dim3 grid, dim3 block,
                        size_t shared_bytes, Arguments... arguments) {
    if (grid.x == 0 || grid.y == 0 || grid.z == 0)
        return topo_run_status(run);
    TOPO_TRY(topo_before_launch(run, reinterpret_cast<const void *>(kernel), shared_bytes));
    kernel<<<grid, block, shared_bytes, topo_stream(run)>>>(arguments...);
    return topo_after_launch(run, name, line);
}

/* TOPO_LAUNCH(run, kernel, grid, block, shared_bytes, arguments...). Put a kernel with template commas in parentheses.
 * An empty grid does nothing, and shared memory past 48 KiB is asked for as needed. */
#define TOPO_LAUNCH(run, kernel, ...) topo_launch(run, #kernel, __LINE__, kernel, __VA_ARGS__)

/* The threads that one multiprocessor holds, on the architecture being compiled. */
#if __CUDA_ARCH__ == 750
constexpr int TOPO_RESIDENT_THREADS = 1024;
#elif __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ / 100 == 10
constexpr int TOPO_RESIDENT_THREADS = 2048;
#else
constexpr int TOPO_RESIDENT_THREADS = 1536;
#endif

/* Asks for registers few enough that `blocks` are resident, or as many as the card holds: a plain __launch_bounds__
 * that asks for more is ignored. */
#define TOPO_LAUNCH_BOUNDS(threads, blocks)                                                                            \
    __launch_bounds__(threads,                                                                                         \
                      (blocks) * (threads) > TOPO_RESIDENT_THREADS ? TOPO_RESIDENT_THREADS / (threads) : (blocks))

constexpr int TOPO_EACH_BLOCK = 256;

template <typename Body> __global__ void __launch_bounds__(TOPO_EACH_BLOCK) topo_each_kernel(int64_t count, Body body) {
    const int64_t index = int64_t{blockIdx.x} * TOPO_EACH_BLOCK + threadIdx.x;
    if (index < count)
        body(index);
}

template <typename Body> topo_status topo_each(topo_run *run, const char *name, int line, int64_t count, Body body) {
    const dim3 grid(static_cast<unsigned>(topo_ceil_div(count, TOPO_EACH_BLOCK)));
    return topo_launch(run, name, line, topo_each_kernel<Body>, grid, TOPO_EACH_BLOCK, 0, count, body);
}

/* TOPO_EACH(run, count, [=] __device__(int64_t i) { ... }): one thread an item. */
#define TOPO_EACH(run, ...) topo_each(run, __func__, __LINE__, __VA_ARGS__)

#endif
