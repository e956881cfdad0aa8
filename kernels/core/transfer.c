/* Lanes, copies and fills, on either backend. */
#include <string.h>

#include "core/gpu.h"
#include "core/portable.h"

#define PIECE ((int64_t)1 << 18)

void topo_use_lane(topo_run *run, int lane) {
    run->lane = lane % TOPO_LANES;
}

topo_status topo_wait(topo_run *run) {
    return run->gpu ? topo_gpu.wait(run, false) : topo_run_status(run);
}

topo_status topo_wait_all(topo_run *run) {
    return run->gpu ? topo_gpu.wait(run, true) : topo_run_status(run);
}

void topo_copy_on_threads(const topo_run *run, void *to, const void *from, size_t size) {
    const int64_t bytes = (int64_t)size;
#pragma omp parallel for num_threads(topo_threads_for(run, bytes / 16))
    for (int64_t at = 0; at < bytes; at += PIECE)
        memcpy((char *)to + at, (const char *)from + at, (size_t)topo_min(PIECE, bytes - at));
}

static topo_status transfer(topo_run *run, topo_status (*on_gpu)(topo_run *, void *, const void *, size_t), void *to,
                            const void *from, size_t size) {
    if (size == 0 || topo_run_status(run) != TOPO_OK)
        return topo_run_status(run);
    if (run->gpu)
        return on_gpu(run, to, from, size);
    topo_copy_on_threads(run, to, from, size);
    return TOPO_OK;
}

topo_status topo_upload(topo_run *run, void *to_device, const void *from_host, size_t size) {
    return transfer(run, topo_gpu.upload, to_device, from_host, size);
}

topo_status topo_start_download(topo_run *run, void *to_host, const void *from_device, size_t size) {
    return transfer(run, topo_gpu.download, to_host, from_device, size);
}

topo_status topo_download(topo_run *run, void *to_host, const void *from_device, size_t size) {
    topo_start_download(run, to_host, from_device, size);
    return topo_wait(run);
}

topo_status topo_copy(topo_run *run, void *to_device, const void *from_device, size_t size) {
    return transfer(run, topo_gpu.copy, to_device, from_device, size);
}

void topo_fill_on_threads(const topo_run *run, void *to, int byte, size_t size) {
    const int64_t bytes = (int64_t)size;
#pragma omp parallel for num_threads(topo_threads_for(run, bytes / 16))
    for (int64_t at = 0; at < bytes; at += PIECE)
        memset((char *)to + at, byte, (size_t)topo_min(PIECE, bytes - at));
}

topo_status topo_fill(topo_run *run, void *device, int byte, size_t size) {
    if (size == 0 || topo_run_status(run) != TOPO_OK)
        return topo_run_status(run);
    if (run->gpu)
        return topo_gpu.fill(run, device, byte, size);
    topo_fill_on_threads(run, device, byte, size);
    return TOPO_OK;
}
