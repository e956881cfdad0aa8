/* Defines the passes of steps.h as OpenMP loops over chunks. Threads take chunks in order, and poll for cancel. */
#ifndef TOPO_CUBICAL_STEPS_CPU_H
#define TOPO_CUBICAL_STEPS_CPU_H

#include "cubical/steps.h"

typedef void chunk_function(const void *state, int64_t first, int64_t end, uint64_t *sum);

/* `sums`, if not NULL, has an entry for each chunk. */
topo_status cubical_for_chunks(topo_run *run, int64_t count, chunk_function *function, const void *state,
                               uint64_t *sums);

/* The state is copied, so that the compiler knows that no store changes it. */
#define DEFINE_CHUNK(function, type, first_slot, statement)                                                            \
    __attribute__((flatten)) static void function(const void *shared, int64_t first, int64_t end, uint64_t *sum) {     \
        const type state = *(const type *)shared;                                                                      \
        uint64_t slot = first_slot;                                                                                    \
        for (int64_t index = first; index < end; index++) {                                                            \
            statement;                                                                                                 \
        }                                                                                                              \
        if (sum)                                                                                                       \
            *sum = slot;                                                                                               \
    }

#define DEFINE_EACH(name, type)                                                                                        \
    DEFINE_CHUNK(name##_chunk, type, 0, name(&state, index))                                                           \
    topo_status cubical_##name##_cpu(topo_run *run, int64_t count, const type *state) {                                \
        return cubical_for_chunks(run, count, name##_chunk, state, NULL);                                              \
    }

#define DEFINE_COLLECT(name, type)                                                                                     \
    DEFINE_CHUNK(count_##name##_chunk, type, 0, slot += count_##name(&state, index))                                   \
    DEFINE_CHUNK(emit_##name##_chunk, type, *sum, const uint32_t own = count_##name(&state, index);                    \
                 if (own) emit_##name(&state, index, (int64_t)slot); slot += own)                                      \
    topo_status cubical_count_##name##_cpu(topo_run *run, int64_t count, const type *state, tally *sums) {             \
        cubical_tally_begin(run, count, CPU_CHUNK, sums);                                                              \
        cubical_for_chunks(run, count, count_##name##_chunk, state, sums->before);                                     \
        return cubical_tally_end(run, sums);                                                                           \
    }                                                                                                                  \
    topo_status cubical_emit_##name##_cpu(topo_run *run, const type *state, const tally *sums) {                       \
        cubical_for_chunks(run, sums->total ? sums->count : 0, emit_##name##_chunk, state, sums->before);              \
        topo_free(run, sums->before);                                                                                  \
        return topo_run_status(run);                                                                                   \
    }

#endif
