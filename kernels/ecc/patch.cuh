/* The changes of a patch of voxels, found by one warp straight from the image's values.
 *
 * They are those of cell.h, by fewer comparisons. Under T, each of the four cells that a voxel has in its plane
 * (itself, two edges and a corner) enters at the least level around it. Down a line of such cells along z, the Euler
 * characteristic gains 1 at a local minimum and loses 1 at a local maximum. Handing that back through the minima, from
 * corner to edge to voxel, finds its owner. V is the same on inverted levels.
 *
 * A lane holds a few rows of one column. The first and last lanes and rows are only neighbours. Gains are small whole
 * numbers in floats, whose pipe is twice as wide as that of integer comparisons. */
#ifndef TOPO_ECC_PATCH_CUH
#define TOPO_ECC_PATCH_CUH

#include "core/warp.h"
#include "ecc/tile.h"

constexpr int PATCH_COLUMNS = GPU_WARP - 2;

/* The two kinds of level. `before` gives 1 or 0. */
template <typename Unsigned> struct any_levels {
    using Level = Unsigned;
    static constexpr bool BINNED = false;
    static constexpr int ROWS = 16 / sizeof(Level);
    static constexpr Level NEVER = ~Level{0}, BIAS = 0;
    static __device__ float before(Level one, Level other) { return one < other; }
};

/* Under the exponent of 2^23, a level is also a float, and one subtraction compares two. */
template <bool IS_BINNED> struct few_levels {
    using Level = ecc_level4;
    static constexpr bool BINNED = IS_BINNED;
    static constexpr int ROWS = 6;
    static constexpr Level NEVER = ECC_MOST_BINS, BIAS = (127 + 23) << 23;
    static __device__ float before(Level one, Level other) {
        return __saturatef(__uint_as_float(other) - __uint_as_float(one));
    }
};

/* How patches cover a tile. Each is `depth` planes deep. */
struct patch_grid {
    uint32_t across, down, count;
    int depth;
};

/* Of a lane's first own voxel, in the tile. */
struct position {
    int z, y, x;
};

template <typename Kind> static __device__ position patch_start(const patch_grid &grid, uint32_t patch) {
    const uint32_t row = patch / grid.across;
    return {static_cast<int>(row / grid.down) * grid.depth, static_cast<int>(row % grid.down) * Kind::ROWS,
            static_cast<int>(patch % grid.across * PATCH_COLUMNS + warp_lane()) - 1};
}

/* A lane's voxels in any plane of the slab. One that is not there reads the nearest instead. */
template <typename Kind, int COUNT> struct column {
    uint32_t offsets[COUNT];
    typename Kind::Level missing[COUNT]; /* NEVER or 0 */

    __device__ column(const ecc_tile &tile, int tile_y, int tile_x) {
        const int x = tile.start[2] + tile_x, nearest_x = min(max(x, 0), tile.slab[2] - 1);
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            const int y = tile.start[1] + tile_y + i, nearest_y = min(max(y, 0), tile.slab[1] - 1);
            offsets[i] = nearest_y * tile.slab[2] + nearest_x;
            missing[i] = x == nearest_x && y == nearest_y ? 0 : Kind::NEVER;
        }
    }

    __device__ __forceinline__ void load(const ecc_tile &tile, int tile_z, typename Kind::Level *levels) const {
        const int z = tile.start[0] + tile_z, plane = z * tile.slab[1] * tile.slab[2];
        if (z < 0 || z >= tile.slab[0]) {
#pragma unroll
            for (int i = 0; i < COUNT; i++)
                levels[i] = Kind::NEVER;
            return;
        }
        uint64_t keys[COUNT] = {};
        float values[COUNT] = {};
        switch (tile.scale.dtype) {
#define LOAD_KEYS(id, type, name, kind)                                                                                \
    case id:                                                                                                           \
        _Pragma("unroll") for (int i = 0; i < COUNT && (Kind::BINNED || sizeof(type) <= sizeof *levels); i++) {        \
            const type value = __ldg(static_cast<const type *>(tile.values) + (plane + offsets[i]));                   \
            keys[i] = topo_key_at(&value, id, 0);                                                                      \
            values[i] = static_cast<float>(value);                                                                     \
        }                                                                                                              \
        break;
            TOPO_FOR_EACH_DTYPE(LOAD_KEYS)
#undef LOAD_KEYS
        }
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            keys[i] ^= tile.scale.flip;
            levels[i] = Kind::BINNED ? ecc_guess_bin(&tile.scale, keys[i], values[i]) : keys[i];
        }
#pragma unroll
        for (int i = 0; i < COUNT; i++) {
            if (Kind::BINNED)
                levels[i] = ecc_mend_guess(&tile.scale, keys[i], levels[i]) & Kind::NEVER;
            levels[i] |= missing[i];
        }
#pragma unroll
        for (int i = 0; i < COUNT && tile.inside; i++)
            levels[i] = __ldg(tile.inside + (plane + offsets[i])) ? levels[i] : Kind::NEVER;
    }
};

template <typename Level> static __device__ __forceinline__ Level from_next_lane(Level level) {
    if constexpr (sizeof(Level) == 16)
        return Level{from_next_lane(static_cast<uint64_t>(level >> 64))} << 64 |
               from_next_lane(static_cast<uint64_t>(level));
    else
        return __shfl_down_sync(ALL_LANES, level, 1);
}

template <typename Level> static __device__ __forceinline__ Level least(Level one, Level other) {
    return other < one ? other : one;
}

/* Xored with a level, it gives what is compared, and back. */
template <typename Kind> static __device__ typename Kind::Level coding(const ecc_tile &tile) {
    return Kind::BIAS | (tile.is_v ? Kind::NEVER : 0);
}

/* The edges and the corner lie after the voxel, in x and y. */
enum cell_kind { VOXEL, X_EDGE, Y_EDGE, CORNER, CELL_KINDS };

/* Something for each cell of a lane in one plane. */
template <typename Kind, typename Item = typename Kind::Level> struct cells { Item of[CELL_KINDS][Kind::ROWS + 2]; };

template <typename Kind>
static __device__ __forceinline__ cells<Kind> load_cells(const ecc_tile &tile, const column<Kind, Kind::ROWS + 2> &own,
                                                         int z) {
    cells<Kind> levels = {};
    own.load(tile, z, levels.of[VOXEL]);
#pragma unroll
    for (int row = 0; row < Kind::ROWS + 2; row++) {
        levels.of[VOXEL][row] ^= coding<Kind>(tile);
        levels.of[X_EDGE][row] = least(levels.of[VOXEL][row], from_next_lane(levels.of[VOXEL][row]));
    }
#pragma unroll
    for (int row = 0; row <= Kind::ROWS; row++) {
        levels.of[Y_EDGE][row] = least(levels.of[VOXEL][row], levels.of[VOXEL][row + 1]);
        levels.of[CORNER][row] = least(levels.of[X_EDGE][row], levels.of[X_EDGE][row + 1]);
    }
    return levels;
}

/* A row's own gain, less its part of the gains `between` it and the rows beside it. Ties go to the earlier row. */
template <typename Kind>
static __device__ __forceinline__ float net_gain(const typename Kind::Level *levels, const float *own,
                                                 const float *between, int row) {
    return own[row] - between[row] + Kind::before(levels[row + 1], levels[row]) * between[row] -
           Kind::before(levels[row], levels[row - 1]) * between[row - 1];
}

/* Hands the cells' gains to their owners, and calls `take(z, levels, changes)` with those of the lane's own rows. */
template <typename Kind, typename Take>
static __device__ __forceinline__ void settle(const ecc_tile &tile, position at, const cells<Kind> &levels,
                                              const cells<Kind, float> &gains, Take take) {
    const uint32_t lane = warp_lane();
    const int own_rows = (lane > 0) & (lane <= PATCH_COLUMNS) & (at.x < tile.side[2]) ? tile.side[1] - at.y : 0;
    const float sign = tile.is_3d && tile.is_v ? -1 : 1;
    typename Kind::Level own[Kind::ROWS];
    float changes[Kind::ROWS];
#pragma unroll
    for (int row = 1; row <= Kind::ROWS; row++) {
        const float edge = net_gain<Kind>(levels.of[X_EDGE], gains.of[X_EDGE], gains.of[CORNER], row);
        const float passed_on = Kind::before(levels.of[X_EDGE][row], levels.of[VOXEL][row]) * edge;
        const float change = net_gain<Kind>(levels.of[VOXEL], gains.of[VOXEL], gains.of[Y_EDGE], row) - edge +
                             passed_on - __shfl_up_sync(ALL_LANES, passed_on, 1);
        own[row - 1] = levels.of[VOXEL][row] ^ coding<Kind>(tile);
        changes[row - 1] = row <= own_rows && own[row - 1] != Kind::NEVER ? sign * change : 0;
    }
    take(at.z, own, changes);
}

template <typename Kind, typename Take>
static __device__ __forceinline__ void visit_patch(const ecc_tile &tile, const patch_grid &grid, uint32_t patch,
                                                   Take take) {
    constexpr int ROWS = Kind::ROWS + 2;
    const position at = patch_start<Kind>(grid, patch);
    const column<Kind, ROWS> own(tile, at.y - 1, at.x);
    cells<Kind> levels = load_cells(tile, own, at.z - tile.is_3d);
    cells<Kind, float> fell, gains;
#pragma unroll
    for (int i = 0; i < CELL_KINDS * ROWS; i++)
        fell.of[i / ROWS][i % ROWS] = 1;
    if (!tile.is_3d) /* A lone plane is a minimum everywhere. */
        return settle(tile, at, levels, fell, take);
#pragma unroll 1
    for (int z = at.z - 1; z < min(at.z + grid.depth, tile.side[0]); z++) {
        const cells<Kind> next = load_cells(tile, own, z + 1);
#pragma unroll
        for (int i = 0; i < CELL_KINDS * ROWS; i++) {
            const int kind = i / ROWS, row = i % ROWS;
            const float falls = Kind::before(next.of[kind][row], levels.of[kind][row]);
            gains.of[kind][row] = fell.of[kind][row] - falls;
            fell.of[kind][row] = falls;
        }
        if (z >= at.z)
            settle(tile, {z, at.y, at.x}, levels, gains, take);
        levels = next;
    }
}

#endif
