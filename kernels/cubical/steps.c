#include "cubical/steps.h"

#include "core/primitives.h"

/* The total has to come to the host anyway, and this few counts come with it in less time than a scan's launches. */
#define MOST_CHUNKS_ON_HOST 1024

topo_status cubical_tally_begin(topo_run *run, int64_t count, int64_t chunk_size, tally *sums) {
    *sums = (tally){.count = count, .chunks = topo_ceil_div(count, chunk_size)};
    sums->before = DEVICE_ARRAY(run, uint64_t, sums->chunks + 1);
    return topo_run_status(run);
}

static topo_status sum_on_host(topo_run *run, tally *sums) {
    uint64_t before[MOST_CHUNKS_ON_HOST + 1];
    TOPO_TRY(topo_download(run, before, sums->before, (size_t)sums->chunks * sizeof *before));
    for (int64_t chunk = 0; chunk < sums->chunks; chunk++) {
        const uint64_t own = before[chunk];
        before[chunk] = (uint64_t)sums->total;
        sums->total += (int64_t)own;
    }
    before[sums->chunks] = (uint64_t)sums->total;
    return topo_upload(run, sums->before, before, (size_t)(sums->chunks + 1) * sizeof *before);
}

topo_status cubical_tally_end(topo_run *run, tally *sums) {
    TOPO_TRY(cubical_poll(run));
    if (sums->chunks <= MOST_CHUNKS_ON_HOST)
        return sum_on_host(run, sums);
    TOPO_TRY(topo_exclusive_sum_u64(run, sums->before, sums->chunks + 1, NULL));
    return topo_download(run, &sums->total, sums->before + sums->chunks, sizeof sums->total);
}

bool cubical_take_flag(topo_run *run, uint32_t *flag) {
    uint32_t raised = 0;
    topo_download(run, &raised, flag, sizeof raised);
    return raised && topo_fill(run, flag, 0, sizeof *flag) == TOPO_OK;
}

topo_status cubical_poll(topo_run *run) {
    return topo_cancelled(run) ? topo_stage(run, "cancel", 0) : topo_run_status(run);
}
