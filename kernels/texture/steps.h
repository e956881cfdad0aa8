/* The steps that call one function for each item: `texture_NAME(run, job, count)` calls NAME(job, item). */
#ifndef TOPO_TEXTURE_STEPS_H
#define TOPO_TEXTURE_STEPS_H

#include "texture/measure.h"
#include "texture/window_counts.h"
#include "texture/window_sums.h"

/* X(function, job type, GPU threads for an item, items that a CPU thread takes at a time) */
#define FOR_EACH_TEXTURE_STEP(X)                                                                                       \
    X(survey_segment, survey_job, GPU_WARP, 64)                                                                        \
    X(quantise_segment, quantise_job, GPU_WARP, 64)                                                                    \
    X(count_members, label_job, 1, 64)                                                                                 \
    X(write_members, label_job, 1, 64)                                                                                 \
    X(mark_region_end, label_job, 1, 65536)                                                                            \
    X(join_region, label_job, 1, 16384)                                                                                \
    X(make_region_rule, label_job, 1, 4096)                                                                            \
    X(quantise_member, label_job, 1, 16384)                                                                            \
    X(combine_matrices, measure_job, 1, 64)                                                                            \
    X(unpack_cell, unpack_job, 1, 16384)                                                                               \
    X(clear_map_value, window_maps, 1, 65536)                                                                          \
    X(sum_column, sums_job, 1, 64)                                                                                     \
    X(map_moments, sums_job, 1, 1024)                                                                                  \
    X(make_bit_step, counts_job, 1, 16384)

#define DECLARE_STEP(name, job_type, threads, batch) TOPO_STEP(texture_##name, const job_type *job, int64_t count);
FOR_EACH_TEXTURE_STEP(DECLARE_STEP)
#undef DECLARE_STEP

#define TEXTURE_STEP(name, run, job, count)                                                                            \
    (topo_run_status(run) != TOPO_OK ? topo_run_status(run) : TOPO_ON_BACKEND(texture_##name, run, job, count))

#endif
