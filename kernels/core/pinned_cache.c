/* Pinned blocks take far longer to make than to fill, so a device keeps those that its runs have freed. */
#include <malloc.h>
#include <string.h>

#include "core/gpu.h"

#define PINNED_CACHE_BYTES ((size_t)2 << 30)

/* Four sizes to each doubling, so that a cached block serves similar requests and wastes a fifth at most. */
static size_t pinned_size_class(size_t size) {
    size_t step = 16384;
    while (step * 8 < size)
        step *= 2;
    return (size + step - 1) / step * step;
}

static cached_block uncache(topo_device *device, int slot) {
    const cached_block block = device->pinned[slot];
    device->pinned_count--;
    memmove(&device->pinned[slot], &device->pinned[slot + 1], (size_t)(device->pinned_count - slot) * sizeof block);
    return block;
}

void *topo_take_pinned(topo_run *run, size_t least) {
    const size_t size = pinned_size_class(least);
    topo_device *device = run->device;
    void *data = NULL;
    pthread_mutex_lock(&device->lock);
    for (int slot = device->pinned_count - 1; slot >= 0 && !data; slot--)
        if (device->pinned[slot].size == size)
            data = uncache(device, slot).data;
    pthread_mutex_unlock(&device->lock);
    return data ? data : topo_gpu.alloc_pinned(run, size);
}

/* Frees the oldest cached blocks until the rest are within these limits. */
static void shrink_pinned_cache(topo_device *device, int slots, size_t bytes) {
    for (;;) {
        pthread_mutex_lock(&device->lock);
        size_t cached = 0;
        for (int slot = 0; slot < device->pinned_count; slot++)
            cached += device->pinned[slot].size;
        const cached_block oldest =
            device->pinned_count > slots || cached > bytes ? uncache(device, 0) : (cached_block){0};
        pthread_mutex_unlock(&device->lock);
        if (!oldest.data)
            return;
        topo_gpu.free_pinned(device, oldest.data, oldest.size);
    }
}

void topo_return_pinned(topo_device *device, void *data, size_t least) {
    const size_t size = pinned_size_class(least);
    pthread_mutex_lock(&device->lock);
    const bool has_slot = device->pinned_count < PINNED_CACHE_SLOTS;
    if (has_slot)
        device->pinned[device->pinned_count++] = (cached_block){data, size};
    pthread_mutex_unlock(&device->lock);
    if (!has_slot)
        topo_gpu.free_pinned(device, data, size);
    const size_t share = device->facts.host_budget / 8;
    shrink_pinned_cache(device, PINNED_CACHE_SLOTS - 8, share < PINNED_CACHE_BYTES ? share : PINNED_CACHE_BYTES);
}

void topo_device_trim(topo_device *device) {
    if (device->gpu) {
        shrink_pinned_cache(device, 0, 0);
        topo_gpu.trim(device);
    }
    malloc_trim(0);
}
