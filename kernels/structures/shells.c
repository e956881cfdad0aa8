#include "structures/shells.h"

#include "core/primitives.h"
#include "cubical/forest.h"

topo_status structures_trace_shells(topo_run *run, const chosen_bars *chosen, entry_list *found) {
    const morse_complex *morse = chosen->morse;
    const int64_t nodes = morse->far.node_count + 1;
    shell_tracing job = {.grid = morse->grid,
                         .far = morse->far,
                         .keys = morse->keys,
                         .births = chosen->births,
                         .first_row = chosen->loop_count,
                         .void_of = DEVICE_ARRAY(run, uint32_t, nodes),
                         .row_of = DEVICE_ARRAY(run, uint32_t, nodes),
                         .void_at = morse->far.descent};
    tally sums;
    RUN_EACH(run, find_survivor, nodes, &job);
    RUN_EACH(run, choose_void, chosen->bar_count - chosen->loop_count, &job);
    cubical_finish_paths(run, job.void_of, nodes, false);
    cubical_finish_paths(run, job.far.descent, job.grid.sites, job.far.dual);
    RUN_EACH(run, locate_site, job.grid.sites, &job);
    TOPO_TRY(RUN_COUNT(run, shell_voxels, job.grid.voxels, &job, &sums));
    job.entries = DEVICE_ARRAY(run, uint64_t, sums.total);
    TOPO_TRY(RUN_EMIT(run, shell_voxels, &job, &sums));
    *found = (entry_list){job.entries, sums.total};
    /* The voxels are in order already. */
    const int row_bits = bits_to_hold((uint64_t)chosen->bar_count - 1);
    return topo_sort(run, &(topo_sort_job){job.entries, NULL, 8, 0, sums.total, 32, 32 + row_bits});
}
