/* The CUDA side of devices and runs: one context and memory pool a device, and a few streams a run. */
#include <algorithm>
#include <cstdio>
#include <new>

#include "core/gpu.h"
#include "core/launch.cuh"

/* The driver copies pageable memory on one thread. From this size on, all cores and our own buffers are faster. */
constexpr size_t LEAST_STAGED = size_t{2} << 20;
constexpr size_t STAGE_SIZE = size_t{8} << 20;
constexpr int STAGES = 2;
constexpr size_t DEFAULT_SHARED_LIMIT = size_t{48} << 10;

struct gpu_device {
    int index;
    cudaMemPool_t pool;
    void *registered[8];
    int registered_count;
};

struct gpu_run {
    cudaStream_t lanes[TOPO_LANES];
    bool lane_busy[TOPO_LANES]; /* it has been given work since it was last waited for */
    char *staging;
    cudaEvent_t stage_free[STAGES];
    int next_stage;
    cudaEvent_t uploaded; /* after the last large copy from pinned memory */
};

cudaStream_t topo_stream(topo_run *run) {
    run->gpu->lane_busy[run->lane] = true;
    return run->gpu->lanes[run->lane];
}

topo_status topo_check_cuda(topo_run *run, cudaError_t error, const char *what) {
    if (error == cudaSuccess)
        return topo_run_status(run);
    cudaGetLastError();
    /* An error that has spoiled the context is given again by every later call. */
    const cudaError_t lasting = cudaStreamQuery(run->gpu->lanes[0]);
    cudaGetLastError();
    const topo_status status = lasting != cudaSuccess && lasting != cudaErrorNotReady ? TOPO_DEVICE_FAULT
                               : error == cudaErrorMemoryAllocation                   ? TOPO_NO_MEMORY
                                                                                      : TOPO_INTERNAL;
    return topo_fail(run, status, "CUDA failed in %s: %s", what, cudaGetErrorString(error));
}

topo_status topo_before_launch(topo_run *run, const void *kernel, size_t shared_bytes) {
    TOPO_TRY(topo_run_status(run));
    if (shared_bytes > DEFAULT_SHARED_LIMIT / 2) {
        /* The limit belongs to the kernel, which other threads launch too: always ask for all that there is. */
        cudaFuncAttributes attributes;
        TOPO_CUDA_TRY(run, cudaFuncGetAttributes(&attributes, kernel));
        const int most = static_cast<int>(topo_run_facts(run)->shared_per_block - attributes.sharedSizeBytes);
        TOPO_CUDA_TRY(run, cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most));
    }
    if (run->tracing) {
        TOPO_TRY(topo_wait(run));
        run->launch_began = topo_clock_ms();
    }
    return TOPO_OK;
}

topo_status topo_after_launch(topo_run *run, const char *name, int line) {
    TOPO_TRY(topo_check_cuda(run, cudaGetLastError(), name));
    if (run->tracing) {
        const cudaError_t error = cudaStreamSynchronize(topo_stream(run));
        topo_trace_add(run, name, line, topo_clock_ms() - run->launch_began);
        return topo_check_cuda(run, error, name);
    }
    return TOPO_OK;
}

int topo_gpu_count(char why[TOPO_MESSAGE_SIZE]) {
    int count = 0;
    const cudaError_t error = cudaGetDeviceCount(&count);
    snprintf(why, TOPO_MESSAGE_SIZE, "%s", error == cudaSuccess ? "" : cudaGetErrorString(error));
    if (error == cudaErrorInsufficientDriver)
        snprintf(why, TOPO_MESSAGE_SIZE, "there is no NVIDIA driver, or it is too old for CUDA %d.%d",
                 CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10);
    return error == cudaSuccess ? count : 0;
}

static __global__ void probe_kernel() {}

static cudaError_t open_context(gpu_device *gpu, topo_device_facts *facts) {
    cudaDeviceProp properties;
    cudaFuncAttributes probe; /* fails on a card that no compiled code suits */
    size_t free_bytes = 0, total_bytes = 0;
    cudaMemPoolProps pool = {};
    pool.allocType = cudaMemAllocationTypePinned;
    pool.location.type = cudaMemLocationTypeDevice;
    pool.location.id = gpu->index;
    uint64_t keep_all = UINT64_MAX;
    cudaError_t error;
    if ((error = cudaSetDevice(gpu->index)) || (error = cudaGetDeviceProperties(&properties, gpu->index)) ||
        (error = cudaFuncGetAttributes(&probe, reinterpret_cast<const void *>(probe_kernel))) ||
        (error = cudaMemGetInfo(&free_bytes, &total_bytes)) || (error = cudaMemPoolCreate(&gpu->pool, &pool)) ||
        (error = cudaMemPoolSetAttribute(gpu->pool, cudaMemPoolAttrReleaseThreshold, &keep_all)))
        return error;
    snprintf(facts->name, sizeof facts->name, "%s", properties.name);
    facts->multiprocessors = properties.multiProcessorCount;
    facts->shared_per_block = properties.sharedMemPerBlockOptin;
    facts->device_budget = facts->device_budget ? std::min(facts->device_budget, total_bytes) : free_bytes / 10 * 9;
    return cudaSuccess;
}

topo_status topo_gpu_open(topo_device *device, int index, char why[TOPO_MESSAGE_SIZE]) {
    if (topo_gpu_count(why) == 0)
        return TOPO_UNAVAILABLE;
    gpu_device *gpu = new (std::nothrow) gpu_device{index, nullptr, {}, 0};
    const cudaError_t error = gpu ? open_context(gpu, &device->facts) : cudaErrorMemoryAllocation;
    if (error != cudaSuccess) {
        snprintf(why, TOPO_MESSAGE_SIZE, "GPU %d cannot be used: %s", index, cudaGetErrorString(error));
        delete gpu;
        return TOPO_UNAVAILABLE;
    }
    device->gpu = gpu;
    return TOPO_OK;
}

/* For calls whose failure the caller can do without; it must not be mistaken for a later launch's. */
static bool succeeded(cudaError_t error) {
    if (error != cudaSuccess)
        cudaGetLastError();
    return error == cudaSuccess;
}

static void close_device(topo_device *device) {
    for (int i = 0; i < device->gpu->registered_count; i++)
        succeeded(cudaHostUnregister(device->gpu->registered[i]));
    succeeded(cudaMemPoolDestroy(device->gpu->pool));
    delete device->gpu;
}

static void trim(topo_device *device) {
    /* The pool counts a block as free only once the host has seen its stream pass the free. */
    succeeded(cudaSetDevice(device->gpu->index)) && succeeded(cudaDeviceSynchronize()) &&
        succeeded(cudaMemPoolTrimTo(device->gpu->pool, 0));
}

static bool pin(topo_device *device, void *memory, size_t size) {
    gpu_device *gpu = device->gpu;
    if (gpu->registered_count == sizeof gpu->registered / sizeof *gpu->registered ||
        !succeeded(cudaSetDevice(gpu->index)) || !succeeded(cudaHostRegister(memory, size, cudaHostRegisterDefault)))
        return false;
    gpu->registered[gpu->registered_count++] = memory;
    return true;
}

static void *alloc_pinned(topo_device *device, size_t size) {
    void *block = nullptr;
    return succeeded(cudaSetDevice(device->gpu->index)) && succeeded(cudaMallocHost(&block, size)) ? block : nullptr;
}

static void free_pinned(void *block) {
    succeeded(cudaFreeHost(block));
}

static bool create_run(topo_run *run) {
    gpu_run *gpu = run->gpu = new (std::nothrow) gpu_run{};
    bool good = gpu && succeeded(cudaSetDevice(run->device->gpu->index));
    for (int lane = 0; good && lane < TOPO_LANES; lane++)
        good = succeeded(cudaStreamCreateWithFlags(&gpu->lanes[lane], cudaStreamNonBlocking));
    for (int stage = 0; good && stage < STAGES; stage++)
        good = succeeded(cudaEventCreateWithFlags(&gpu->stage_free[stage], cudaEventDisableTiming));
    good = good && succeeded(cudaEventCreateWithFlags(&gpu->uploaded, cudaEventDisableTiming));
    uint32_t *cancelled = good ? static_cast<uint32_t *>(alloc_pinned(run->device, sizeof *cancelled)) : nullptr;
    if (!cancelled)
        return false;
    *cancelled = 0;
    run->cancelled = cancelled;
    return true;
}

static void destroy_run(topo_run *run) {
    for (cudaStream_t lane : run->gpu->lanes)
        if (lane)
            succeeded(cudaStreamDestroy(lane));
    for (cudaEvent_t event : run->gpu->stage_free)
        if (event)
            succeeded(cudaEventDestroy(event));
    if (run->gpu->uploaded)
        succeeded(cudaEventDestroy(run->gpu->uploaded));
    if (run->gpu->staging)
        free_pinned(run->gpu->staging);
    if (run->cancelled != &run->unpinned_cancelled)
        free_pinned(run->cancelled);
    delete run->gpu;
}

static void *alloc_device(topo_run *run, size_t size) {
    void *block = nullptr;
    const cudaError_t error = cudaMallocFromPoolAsync(&block, size, run->device->gpu->pool, topo_stream(run));
    if (!succeeded(error) && error != cudaErrorMemoryAllocation)
        topo_check_cuda(run, error, "allocation");
    return error == cudaSuccess ? block : nullptr;
}

/* Nobody need wait for this, so it leaves an idle lane idle. */
static void free_device(topo_run *run, void *block) {
    topo_check_cuda(run, cudaFreeAsync(block, run->gpu->lanes[run->lane]), "freeing");
}

/* Waits even if the run has failed, because its memory is about to be reused. */
static topo_status wait_for_lanes(topo_run *run, bool all_lanes) {
    for (int lane = 0; lane < TOPO_LANES; lane++) {
        if ((all_lanes || lane == run->lane) && run->gpu->lane_busy[lane]) {
            run->gpu->lane_busy[lane] = false;
            topo_check_cuda(run, cudaStreamSynchronize(run->gpu->lanes[lane]), "a kernel or copy");
        }
    }
    return topo_run_status(run);
}

static bool is_better_staged(topo_run *run, const void *host, size_t size) {
    cudaPointerAttributes attributes;
    if (size < LEAST_STAGED ||
        (succeeded(cudaPointerGetAttributes(&attributes, host)) && attributes.type == cudaMemoryTypeHost))
        return false;
    if (!run->gpu->staging)
        run->gpu->staging = static_cast<char *>(alloc_pinned(run->device, STAGES * STAGE_SIZE));
    return run->gpu->staging != nullptr;
}

/* Large copies take turns. Side by side they would share the link and all end late, with no kernel to overlap. */
static topo_status upload_directly(topo_run *run, void *to, const void *from, size_t size) {
    if (size >= LEAST_STAGED)
        TOPO_CUDA_TRY(run, cudaStreamWaitEvent(topo_stream(run), run->gpu->uploaded, 0));
    TOPO_CUDA_TRY(run, cudaMemcpyAsync(to, from, size, cudaMemcpyHostToDevice, topo_stream(run)));
    if (size >= LEAST_STAGED)
        TOPO_CUDA_TRY(run, cudaEventRecord(run->gpu->uploaded, topo_stream(run)));
    return TOPO_OK;
}

static topo_status upload(topo_run *run, void *to, const void *from, size_t size) {
    if (!is_better_staged(run, from, size))
        return upload_directly(run, to, from, size);
    gpu_run *gpu = run->gpu;
    for (size_t at = 0; at < size; at += STAGE_SIZE) {
        const int stage = gpu->next_stage = (gpu->next_stage + 1) % STAGES;
        const size_t piece = std::min(STAGE_SIZE, size - at);
        char *buffer = gpu->staging + stage * STAGE_SIZE;
        if (topo_cancelled(run)) /* A mapped file comes at the speed of its disk. */
            return topo_stage(run, "upload", 0);
        TOPO_CUDA_TRY(run, cudaEventSynchronize(gpu->stage_free[stage]));
        topo_copy_on_threads(run, buffer, static_cast<const char *>(from) + at, piece);
        TOPO_CUDA_TRY(run, cudaMemcpyAsync(static_cast<char *>(to) + at, buffer, piece, cudaMemcpyHostToDevice,
                                           topo_stream(run)));
        TOPO_CUDA_TRY(run, cudaEventRecord(gpu->stage_free[stage], topo_stream(run)));
    }
    return TOPO_OK;
}

static topo_status download(topo_run *run, void *to, const void *from, size_t size) {
    if (!is_better_staged(run, to, size)) {
        TOPO_CUDA_TRY(run, cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToHost, topo_stream(run)));
        return topo_wait(run);
    }
    gpu_run *gpu = run->gpu;
    const size_t pieces = (size + STAGE_SIZE - 1) / STAGE_SIZE;
    /* Each turn asks for one piece, and unloads the one before it. */
    for (size_t turn = 0; turn <= pieces; turn++) {
        if (topo_cancelled(run))
            return topo_stage(run, "download", 0);
        if (turn < pieces) {
            const size_t at = turn * STAGE_SIZE, stage = turn % STAGES;
            TOPO_CUDA_TRY(run, cudaEventSynchronize(gpu->stage_free[stage]));
            TOPO_CUDA_TRY(run,
                          cudaMemcpyAsync(gpu->staging + stage * STAGE_SIZE, static_cast<const char *>(from) + at,
                                          std::min(STAGE_SIZE, size - at), cudaMemcpyDeviceToHost, topo_stream(run)));
            TOPO_CUDA_TRY(run, cudaEventRecord(gpu->stage_free[stage], topo_stream(run)));
        }
        if (turn > 0) {
            const size_t at = (turn - 1) * STAGE_SIZE, stage = (turn - 1) % STAGES;
            TOPO_CUDA_TRY(run, cudaEventSynchronize(gpu->stage_free[stage]));
            topo_copy_on_threads(run, static_cast<char *>(to) + at, gpu->staging + stage * STAGE_SIZE,
                                 std::min(STAGE_SIZE, size - at));
        }
    }
    return TOPO_OK;
}

static topo_status copy(topo_run *run, void *to, const void *from, size_t size) {
    return topo_check_cuda(run, cudaMemcpyAsync(to, from, size, cudaMemcpyDeviceToDevice, topo_stream(run)), "a copy");
}

static topo_status fill(topo_run *run, void *to, int byte, size_t size) {
    return topo_check_cuda(run, cudaMemsetAsync(to, byte, size, topo_stream(run)), "a fill");
}

const gpu_functions topo_gpu = {close_device, trim,        pin,          alloc_pinned, free_pinned,
                                create_run,   destroy_run, alloc_device, free_device,  wait_for_lanes,
                                upload,       download,    copy,         fill};
