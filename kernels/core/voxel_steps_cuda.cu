#include <type_traits>

#include "core/launch.cuh"
#include "core/voxel_steps.h"
#include "core/warp.h"

constexpr int BLOCK = 256;
constexpr int PER_THREAD = 8;

/* cudaMemcpy2D would take a call for each plane, and refuses rows of 2 GiB. */
template <typename Word> static topo_status gather_words(topo_run *run, const row_gather job) {
    const int64_t row_words = job.row_size / sizeof(Word);
    return TOPO_EACH(run, job.planes * job.rows * row_words, [=] __device__(int64_t word) {
        const int64_t row = word / row_words;
        const char *from = job.from + row / job.rows * job.plane_pitch + row % job.rows * job.row_pitch;
        reinterpret_cast<Word *>(job.to)[word] = reinterpret_cast<const Word *>(from)[word - row * row_words];
    });
}

topo_status gather_rows_cuda(topo_run *run, const row_gather *rows) {
    const uintptr_t offsets = reinterpret_cast<uintptr_t>(rows->from) | reinterpret_cast<uintptr_t>(rows->to) |
                              rows->row_size | rows->row_pitch | rows->plane_pitch;
    return offsets % sizeof(uint4) == 0      ? gather_words<uint4>(run, *rows)
           : offsets % sizeof(uint32_t) == 0 ? gather_words<uint32_t>(run, *rows)
                                             : gather_words<uint8_t>(run, *rows);
}

topo_status screen_voxels_cuda(topo_run *run, const screening *job) {
    const screening copy = *job;
    return TOPO_EACH(run, copy.count, [=] __device__(int64_t voxel) { screen_voxel(&copy, voxel); });
}

template <topo_dtype DTYPE, typename Value>
static __global__ void __launch_bounds__(BLOCK)
    extremes_kernel(const void *__restrict__ values, const uint8_t *__restrict__ inside, int64_t count,
                    topo_extremes *extremes) {
    using Key = std::conditional_t<sizeof(Value) <= sizeof(uint32_t), uint32_t, uint64_t>;
    Key lowest = ~Key{0}, highest = 0;
    struct alignas(16) pack {
        Value values[16 / sizeof(Value)];
    };
    constexpr int PACKED = sizeof(pack) / sizeof(Value);
    const int64_t packs = inside || reinterpret_cast<uintptr_t>(values) % sizeof(pack) ? 0 : count / PACKED;
    const int64_t thread = int64_t{blockIdx.x} * BLOCK + threadIdx.x, threads = int64_t{gridDim.x} * BLOCK;
#pragma unroll 4
    for (int64_t i = thread; i < packs; i += threads) {
        const pack loaded = static_cast<const pack *>(values)[i];
        for (int k = 0; k < PACKED; k++) {
            const auto key = static_cast<Key>(topo_key_at(loaded.values, DTYPE, k));
            lowest = min(lowest, key);
            highest = max(highest, key);
        }
    }
#pragma unroll 8
    for (int64_t i = packs * PACKED + thread; i < count; i += threads) {
        const auto key = static_cast<Key>(topo_key_at(values, DTYPE, i));
        if (!inside || inside[i]) {
            lowest = min(lowest, key);
            highest = max(highest, key);
        }
    }
    lowest = ~static_cast<Key>(warp_max_u64(~lowest));
    highest = static_cast<Key>(warp_max_u64(highest));
    if (warp_lane() == 0 && lowest <= highest) {
        if (lowest < topo_atomic_load_u64(&extremes->lowest))
            topo_atomic_min_u64(&extremes->lowest, lowest);
        if (highest > topo_atomic_load_u64(&extremes->highest))
            topo_atomic_max_u64(&extremes->highest, highest);
    }
}

topo_status widen_extremes_cuda(topo_run *run, const topo_slab *slab, topo_extremes *extremes) {
    const int64_t count = topo_array_count(&slab->values);
    const unsigned blocks = static_cast<unsigned>(
        topo_min(topo_ceil_div(count, BLOCK * PER_THREAD), int64_t{8} * topo_run_facts(run)->multiprocessors));
    switch (slab->values.dtype) {
#define LAUNCH_FOR(id, type, name, kind)                                                                               \
    case id:                                                                                                           \
        return TOPO_LAUNCH(run, (extremes_kernel<id, type>), blocks, BLOCK, 0, slab->values.data, slab->inside, count, \
                           extremes);
        TOPO_FOR_EACH_DTYPE(LAUNCH_FOR)
    }
    return topo_fail(run, TOPO_INTERNAL, "unknown value type");
}
