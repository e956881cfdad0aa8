/* What texture adds to core's teams and warps: counters, and ways to share out small work. */
#ifndef TOPO_TEXTURE_TEAM_H
#define TOPO_TEXTURE_TEAM_H

#include <math.h>

#include "core/warp.h"

/* For functions that must be specialised for their constant arguments. */
#ifdef __CUDACC__
#define SPECIALISED TOPO_HD
#define UNROLLED _Pragma("unroll")
#else
#define SPECIALISED __attribute__((always_inline)) TOPO_HD
#define UNROLLED _Pragma("GCC unroll 32")
#endif

TOPO_HD int least_int(int a, int b) {
    return a < b ? a : b;
}

TOPO_HD int greatest_int(int a, int b) {
    return a > b ? a : b;
}

/* A warp shares itself among lines of this width: each gets 2 to this power of its lanes. */
TOPO_HD int lane_bits_for(int64_t width) {
    return WARP == 1 || width < 2 ? 0 : width > GPU_WARP / 2 ? 5 : topo_highest_bit((uint64_t)width - 1) + 1;
}

/* Counters that only one team uses. Both give the old value. */
TOPO_HD uint32_t counter_add(uint32_t *counter, uint32_t amount) {
    return TOPO_ON_DEVICE_ELSE(atomicAdd(counter, amount), (*counter += amount) - amount);
}

TOPO_HD uint32_t counter_take(uint32_t *counter) {
#ifdef __CUDA_ARCH__
    return atomicExch(counter, 0U);
#else
    const uint32_t old = *counter;
    *counter = 0;
    return old;
#endif
}

/* Atomics bypass the GPU's first cache, so reading their results must too. */
TOPO_HD uint32_t counter_read(const uint32_t *counter) {
    return TOPO_ON_DEVICE_ELSE(topo_atomic_load_u32(counter), *counter);
}

TOPO_HD uint64_t long_counter_read(const uint64_t *counter) {
    return TOPO_ON_DEVICE_ELSE(topo_atomic_load_u64(counter), *counter);
}

TOPO_HD void long_counter_add(uint64_t *counter, uint64_t amount) {
#ifdef __CUDA_ARCH__
    /* Shared memory adds only 32 bits in hardware. */
    uint32_t *halves = (uint32_t *)counter;
    const uint32_t low = (uint32_t)amount;
    const uint32_t high = (uint32_t)(amount >> 32) + (atomicAdd(halves, low) + low < low);
    if (high)
        atomicAdd(halves + 1, high);
#else
    *counter += amount;
#endif
}

/* The sum modulo 2 to the power of 27 `pieces`. The GPU adds 32 numbers of 27 bits in one instruction. */
SPECIALISED uint64_t warp_sum_pieces(uint64_t value, int pieces) {
    if (WARP == 1)
        return value;
    uint64_t sum = 0;
    for (int shift = 0; shift < 27 * pieces; shift += 27)
        sum += (uint64_t)warp_sum_u32((uint32_t)(value >> shift) & ((1U << 27) - 1)) << shift;
    return pieces > 2 ? sum : sum & (((uint64_t)1 << 54) - 1);
}

#endif
