/* The warps of a team, for code that compiles for both backends. On the CPU a warp is one thread. */
#ifndef TOPO_CORE_WARP_H
#define TOPO_CORE_WARP_H

#include "core/team.h"

#define ALL_LANES 0xffffffffU
#define GPU_WARP 32
#define WARP TOPO_ON_DEVICE_ELSE(GPU_WARP, 1)

TOPO_HD int warp_lane(void) {
    return TOPO_ON_DEVICE_ELSE((int)(threadIdx.x % GPU_WARP), 0);
}

TOPO_HD void warp_sync(void) {
    TOPO_ON_DEVICE_ELSE(__syncwarp(), (void)0);
}

/* Reductions over a warp, whose every lane must call them and gets the result. */
#ifdef __CUDA_ARCH__
#define WARP_REDUCTION(name, type, combined)                                                                           \
    TOPO_HD type name(type value) {                                                                                    \
        for (int distance = GPU_WARP / 2; distance > 0; distance /= 2) {                                               \
            const type other = __shfl_xor_sync(ALL_LANES, value, distance);                                            \
            value = (combined);                                                                                        \
        }                                                                                                              \
        return value;                                                                                                  \
    }
#else
#define WARP_REDUCTION(name, type, combined)                                                                           \
    TOPO_HD type name(type value) {                                                                                    \
        return value;                                                                                                  \
    }
#endif

WARP_REDUCTION(warp_sum, double, value + other)
WARP_REDUCTION(warp_sum_u64, uint64_t, value + other)
WARP_REDUCTION(warp_max_u64, uint64_t, value > other ? value : other)

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
TOPO_HD uint32_t warp_sum_u32(uint32_t value) {
    return __reduce_add_sync(ALL_LANES, value);
}

TOPO_HD uint32_t warp_max_u32(uint32_t value) {
    return __reduce_max_sync(ALL_LANES, value);
}
#else
WARP_REDUCTION(warp_sum_u32, uint32_t, value + other)
WARP_REDUCTION(warp_max_u32, uint32_t, value > other ? value : other)
#endif

#endif
