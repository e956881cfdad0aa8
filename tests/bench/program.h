/* What the benchmark's programs share. */
#ifndef BENCH_PROGRAM_H
#define BENCH_PROGRAM_H

#include <stdio.h>
#include <stdlib.h>

#include "topo/run.h"

#define REPEATS 9

static inline int compare_times(const void *one, const void *other) {
    return (*(const double *)one > *(const double *)other) - (*(const double *)one < *(const double *)other);
}

/* After a warm-up. What the action allocates is freed after each turn, and a failure stays in the run. */
static inline double median_ms(topo_run *run, topo_status (*action)(topo_run *, const void *), const void *subject) {
    double times[1 + REPEATS];
    for (int i = 0; i <= REPEATS; i++) {
        const uint64_t mark = topo_mark(run);
        const double began = topo_clock_ms();
        action(run, subject);
        topo_wait_all(run);
        times[i] = topo_clock_ms() - began;
        topo_release(run, mark, NULL, 0);
    }
    qsort(times + 1, REPEATS, sizeof *times, compare_times);
    return times[1 + REPEATS / 2];
}

/* Gives the program's exit status, having printed any failure. */
static inline int run_program(topo_backend backend, topo_status (*program)(topo_run *, char **), char **words) {
    static topo_device_options options; /* zeroed alike in C and C++ */
    options.backend = backend;
    char why[TOPO_MESSAGE_SIZE] = "there is no memory left";
    topo_device *device;
    topo_run *run = topo_device_open(&options, &device, why) == TOPO_OK ? topo_run_create(device) : NULL;
    if (!run || program(run, words) != TOPO_OK) {
        fprintf(stderr, "%s\n", run ? topo_run_message(run) : why);
        return EXIT_FAILURE;
    }
    topo_run_destroy(run);
    topo_device_close(device);
    return EXIT_SUCCESS;
}

#endif
