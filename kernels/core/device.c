#include <omp.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/cgroup.h"
#include "core/gpu.h"

topo_status topo_device_open(const topo_device_options *options, topo_device **device, char why[TOPO_MESSAGE_SIZE]) {
    topo_device *opened = calloc(1, sizeof *opened);
    if (!opened) {
        snprintf(why, TOPO_MESSAGE_SIZE, "there is no memory left");
        return TOPO_NO_MEMORY;
    }
    topo_device_facts *facts = &opened->facts;
    opened->separate_blocks = options->separate_blocks;
    facts->backend = options->backend;
    facts->threads = options->threads ? options->threads : omp_get_max_threads();
    facts->host_budget = options->host_budget ? options->host_budget : topo_usable_ram() / 2;
    facts->device_budget = options->device_budget;
    if (options->backend == TOPO_CUDA) {
        const topo_status status = topo_gpu_open(opened, options->index, why);
        if (status != TOPO_OK) {
            free(opened);
            return status;
        }
    } else {
        snprintf(facts->name, sizeof facts->name, "CPU, %d thread%s", facts->threads, facts->threads > 1 ? "s" : "");
        if (!facts->device_budget || facts->device_budget > facts->host_budget)
            facts->device_budget = facts->host_budget;
    }
    pthread_mutex_init(&opened->lock, NULL);
    *device = opened;
    return TOPO_OK;
}

void topo_device_close(topo_device *device) {
    topo_device_trim(device);
    if (device->gpu)
        topo_gpu.close(device);
    pthread_mutex_destroy(&device->lock);
    free(device);
}

const topo_device_facts *topo_device_describe(const topo_device *device) {
    return &device->facts;
}

bool topo_device_pin(topo_device *device, void *memory, size_t size) {
    return !device->gpu || topo_gpu.pin(device, memory, size);
}
