/* A wave is hundreds of links deep and often narrow, so a launch a level would cost more than the work. Each block
 * runs many levels of its own part in shared memory, and hands back what is left to be shared out again. */
#include "core/launch.cuh"
#include "cubical/flow.h"

constexpr int BLOCK = 128;
constexpr uint32_t FRONT_SIZE = 768;
constexpr int MOST_SEEDS = 512, FEWEST_SEEDS = 8;
constexpr int LEVELS = 48;
constexpr int BLOCKS_PER_MULTIPROCESSOR = 12;

template <wave KIND>
static __global__ void TOPO_LAUNCH_BOUNDS(BLOCK, BLOCKS_PER_MULTIPROCESSOR)
    spread_kernel(const tracing job, uint32_t first, uint32_t end, uint32_t seeds) {
    /* Three counts take turns, so that one barrier a level is enough: one is read, one grows, one is cleared. */
    __shared__ uint32_t fronts[2][FRONT_SIZE], counts[3], spill_start;
    first += blockIdx.x * seeds;
    uint32_t count = min(seeds, end - first);
    for (uint32_t i = threadIdx.x; i < count; i += BLOCK)
        fronts[0][i] = job.queue[first + i];
    if (threadIdx.x < 3)
        counts[threadIdx.x] = 0;
    __syncthreads();
    int level = 0;
    for (; level < LEVELS && count > 0; level++) {
        if (threadIdx.x == 0)
            counts[(level + 1) % 3] = 0;
        for (uint32_t i = threadIdx.x; i < count; i += BLOCK) {
            uint32_t next[3];
            if (KIND == MARKING)
                mark_link(&job, fronts[level % 2][i], next);
            else
                sum_link(&job, fronts[level % 2][i], blockIdx.x * (BLOCK / 32) + threadIdx.x / 32, next);
#pragma unroll
            for (uint32_t link : next) {
                if (link == NONE)
                    continue;
                const uint32_t place = atomicAdd(&counts[level % 3], 1U);
                if (place < FRONT_SIZE)
                    fronts[1 - level % 2][place] = link;
                else
                    job.queue[atomicAdd(job.queue_end, 1U)] = link;
            }
        }
        __syncthreads();
        count = min(counts[level % 3], FRONT_SIZE);
    }
    if (count == 0)
        return;
    if (threadIdx.x == 0)
        spill_start = atomicAdd(job.queue_end, count);
    __syncthreads();
    for (uint32_t i = threadIdx.x; i < count; i += BLOCK)
        job.queue[spill_start + i] = fronts[level % 2][i];
}

topo_status cubical_spread_cuda(topo_run *run, const tracing *job, wave kind, uint32_t first, uint32_t end) {
    const int64_t resident = int64_t{BLOCKS_PER_MULTIPROCESSOR} * topo_run_facts(run)->multiprocessors;
    const auto seeds =
        static_cast<uint32_t>(topo_max(FEWEST_SEEDS, topo_min(MOST_SEEDS, topo_ceil_div(end - first, resident))));
    const auto blocks = static_cast<unsigned>(topo_ceil_div(end - first, seeds));
    return kind == MARKING ? TOPO_LAUNCH(run, spread_kernel<MARKING>, blocks, BLOCK, 0, *job, first, end, seeds)
                           : TOPO_LAUNCH(run, spread_kernel<SUMMING>, blocks, BLOCK, 0, *job, first, end, seeds);
}
