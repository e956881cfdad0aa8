#include "core/launch.cuh"
#include "texture/window_counts.h"

template <bool CELLS_SHARED>
static __global__ void __launch_bounds__(SLIDE_BLOCK_WARPS *GPU_WARP, SLIDE_WARPS_PER_SM / SLIDE_BLOCK_WARPS)
    slide_kernel(const __grid_constant__ counts_job job, int64_t first, int64_t end) {
    extern __shared__ uint32_t counters[];
    const int warp_in_block = team_rank() / GPU_WARP, warp = blockIdx.x * SLIDE_BLOCK_WARPS + warp_in_block;
    if (warp >= job.warps)
        return;
    uint32_t *shared = counters + warp_in_block * shared_counters(&job);
    uint32_t *scratch = job.scratch + warp * job.scratch_stride;
    clear_counters(shared, shared_counters(&job));
    warp_sync();
    const window_histograms histograms = {CELLS_SHARED ? shared + job.bins : scratch, shared,
                                          job.ranks_shared ? shared + job.bins + shared_cells(&job)
                                                           : scratch + (CELLS_SHARED ? 0 : job.cells),
                                          CELLS_SHARED ? nullptr : shared + job.bins};
    for (int64_t task = first + warp; task < end; task += job.warps)
        slide_window(&job, &histograms, task);
}

topo_status texture_slide_windows_cuda(topo_run *run, const counts_job *job, int64_t first, int64_t end) {
    const auto kernel = job->cells_shared ? slide_kernel<true> : slide_kernel<false>;
    const int64_t blocks = topo_ceil_div(topo_min(job->warps, end - first), SLIDE_BLOCK_WARPS);
    return topo_launch(run, "slide_window", __LINE__, kernel, static_cast<unsigned>(blocks),
                       SLIDE_BLOCK_WARPS * GPU_WARP, sizeof(uint32_t) * SLIDE_BLOCK_WARPS * shared_counters(job), *job,
                       first, end);
}
