/* Prints the GPU's limits: bytes a millisecond for its memory and its link, and milliseconds for a launch and sync. */
#include "core/launch.cuh"
#include "program.h"

constexpr size_t DEVICE_BYTES = size_t{1} << 30; /* far more than its caches hold */
constexpr size_t PINNED_BYTES = size_t{1} << 27;
constexpr int THREADS = 256, LOADS = 8;

struct buffers {
    uint4 *device;
    void *pinned;
};

/* The words are all 0, so nothing is written; the compiler cannot know that. */
static __global__ void read_kernel(uint4 *words) {
    const size_t first = size_t{blockIdx.x} * THREADS * LOADS + threadIdx.x;
    unsigned seen = 0;
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
        const uint4 word = words[first + i * THREADS];
        seen |= word.x | word.y | word.z | word.w;
    }
    if (seen)
        words->x = seen;
}

static __global__ void empty_kernel(int) {}

static topo_status read_device(topo_run *run, const void *both) {
    TOPO_LAUNCH(run, read_kernel, DEVICE_BYTES / sizeof(uint4) / THREADS / LOADS, THREADS, 0,
                static_cast<const buffers *>(both)->device);
    return topo_run_status(run);
}

static topo_status write_device(topo_run *run, const void *both) {
    return topo_fill(run, static_cast<const buffers *>(both)->device, 0, DEVICE_BYTES);
}

static topo_status copy_up(topo_run *run, const void *both) {
    const auto *at = static_cast<const buffers *>(both);
    return topo_upload(run, at->device, at->pinned, PINNED_BYTES);
}

static topo_status copy_down(topo_run *run, const void *both) {
    const auto *at = static_cast<const buffers *>(both);
    return topo_download(run, at->pinned, at->device, PINNED_BYTES);
}

static topo_status launch(topo_run *run, const void *) {
    TOPO_LAUNCH(run, empty_kernel, 1, 1, 0, 0);
    return topo_run_status(run);
}

static topo_status measure(topo_run *run, char **) {
    const buffers both = {static_cast<uint4 *>(topo_alloc(run, TOPO_DEVICE, 1, DEVICE_BYTES)),
                          topo_alloc(run, TOPO_PINNED, 1, PINNED_BYTES)};
    TOPO_TRY(topo_run_status(run));
    const double write = median_ms(run, write_device, &both), read = median_ms(run, read_device, &both);
    const double down = median_ms(run, copy_down, &both), up = median_ms(run, copy_up, &both);
    printf("{\"gpu\": \"%s\", \"read\": %f, \"write\": %f, \"up\": %f, \"down\": %f, \"launch\": %f}\n",
           topo_run_facts(run)->name, DEVICE_BYTES / read, DEVICE_BYTES / write, PINNED_BYTES / up, PINNED_BYTES / down,
           median_ms(run, launch, nullptr));
    return topo_run_status(run);
}

int main() {
    return run_program(TOPO_CUDA, measure, nullptr);
}
