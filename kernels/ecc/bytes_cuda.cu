/* The fast path for 8-bit images, which compares four voxels at once and never finds a cell's owner.
 *
 * Under T a cell enters with the least voxel around it. So along one axis the Euler characteristic counts the minima
 * of neighbouring pairs less the voxels themselves, which comes to +1 at each local minimum and -1 at each local
 * maximum. A thread marches along the slowest axis doing that for four lines: its voxels, and their minima with the
 * neighbours in x, in y and in both. V is the same on inverted values.
 *
 * Each lane has its own column of the shared histogram, so its atomics never meet in a bank. Whatever lies outside
 * the image gets the last level, which spoils only the last bin. */
#include "core/launch.cuh"
#include "core/warp.h"
#include "ecc/tile.h"

constexpr int BLOCK = 256, BINS = 256;
constexpr int WORDS = 4; /* of four voxels, for each thread */
constexpr uint32_t EACH_BYTE = 0x01010101;

struct march {
    const uint8_t *values;
    int planes, rows, width;    /* of the slab; a 2D image is marched along y, as planes of one row */
    int first_plane, end_plane; /* the tile's */
    int first_row, own_rows;
    int planes_per_thread;
    uint32_t flip, outside; /* in every byte; `outside` is as it compares, after the flip */
    bool is_v;
};

struct byte_row {
    uint32_t own[WORDS], with_next[WORDS]; /* the voxels, and their minima with the next in x */
};

static __device__ __forceinline__ byte_row load_row(const march &job, int plane, int row, int x) {
    const uint32_t raw_outside = job.outside ^ job.flip;
    uint4 loaded = {raw_outside, raw_outside, raw_outside, raw_outside};
    uint32_t next = raw_outside;
    if (plane >= 0 && plane < job.planes && row < job.rows) {
        const uint8_t *at = job.values + (plane * job.rows + row) * job.width + x;
        loaded = __ldg(reinterpret_cast<const uint4 *>(at));
        if (x + 4 * WORDS < job.width)
            next = __ldg(at + 4 * WORDS);
    }
    const uint32_t words[WORDS + 1] = {loaded.x ^ job.flip, loaded.y ^ job.flip, loaded.z ^ job.flip,
                                       loaded.w ^ job.flip, next ^ job.flip};
    byte_row result;
#pragma unroll
    for (int i = 0; i < WORDS; i++) {
        result.own[i] = words[i];
        result.with_next[i] = __vminu4(words[i], __funnelshift_r(words[i], words[i + 1], 8));
    }
    /* Under T the cells before the first column equal it and cancel it, so both are left out. */
    if (x == 0 && !job.is_v)
        result.own[0] |= 0xff;
    return result;
}

/* Lines with an even index count positively. */
template <int LINES>
static __device__ __forceinline__ void load_lines(const march &job, int plane, int row, int x,
                                                  uint32_t (&lines)[LINES][WORDS]) {
    const byte_row near = load_row(job, plane, row, x);
    if constexpr (LINES == 2) {
#pragma unroll
        for (int i = 0; i < WORDS; i++) {
            lines[0][i] = near.with_next[i];
            lines[1][i] = near.own[i];
        }
    } else {
        const byte_row far = load_row(job, plane, row + 1, x);
        const uint32_t cancelled = row == 0 && !job.is_v ? ~0U : 0; /* like the first column */
#pragma unroll
        for (int i = 0; i < WORDS; i++) {
            lines[0][i] = __vminu4(near.with_next[i], far.with_next[i]);
            lines[1][i] = __vminu4(near.own[i], far.own[i]);
            lines[2][i] = near.own[i] | cancelled;
            lines[3][i] = near.with_next[i] | cancelled;
        }
    }
}

/* Adds `sign` at each local minimum among four voxels, and takes it at each local maximum. The dot products pick out
 * one byte, on a pipe that the comparisons leave idle. */
static __device__ __forceinline__ void count_word(char *histogram, uint32_t lane_offset, uint32_t levels,
                                                  uint32_t fell_before, uint32_t falls_after, int sign) {
    const uint32_t changes = (fell_before ^ falls_after) & (falls_after | EACH_BYTE);
#pragma unroll
    for (int byte = 0; byte < 4; byte++) {
        const uint32_t offset = __dp4a(levels, uint32_t{GPU_WARP * sizeof(int)} << 8 * byte, lane_offset);
        const int change = __dp4a(static_cast<int>(changes), static_cast<int>((sign & 0xffU) << 8 * byte), 0);
        atomicAdd(reinterpret_cast<int *>(histogram + offset), change);
    }
}

template <int LINES> static __global__ void __launch_bounds__(BLOCK, 3) count_bytes(march job, uint64_t *counts) {
    __shared__ int histogram[BINS * GPU_WARP];
    for (int i = threadIdx.x; i < BINS * GPU_WARP; i += BLOCK)
        histogram[i] = 0;
    __syncthreads();

    const uint32_t thread = blockIdx.x * BLOCK + threadIdx.x, per_row = job.width / (4 * WORDS);
    const int x = thread % per_row * 4 * WORDS, row = job.first_row + thread / per_row % job.own_rows;
    const int first = job.first_plane + thread / per_row / job.own_rows * job.planes_per_thread;
    const int end = min(first + job.planes_per_thread, job.end_plane);
    if (first < end) {
        uint32_t current[LINES][WORDS], next[LINES][WORDS], fell[LINES][WORDS];
        load_lines(job, first - 1, row, x, next);
        load_lines(job, first, row, x, current);
#pragma unroll
        for (int i = 0; i < LINES * WORDS; i++)
            fell[i / WORDS][i % WORDS] = __vcmpltu4(current[i / WORDS][i % WORDS], next[i / WORDS][i % WORDS]);
        for (int plane = first; plane < end; plane++) {
            load_lines(job, plane + 1, row, x, next);
#pragma unroll
            for (int i = 0; i < LINES * WORDS; i++) {
                const int line = i / WORDS, word = i % WORDS;
                const uint32_t falls = __vcmpltu4(next[line][word], current[line][word]);
                count_word(reinterpret_cast<char *>(histogram), warp_lane() * sizeof(int), current[line][word],
                           fell[line][word], falls, line % 2 ? -1 : 1);
                fell[line][word] = falls;
                current[line][word] = next[line][word];
            }
        }
    }
    __syncthreads();

    static_assert(BLOCK == BINS, "each thread sums one bin");
    int64_t sum = 0;
    for (int lane = 0; lane < GPU_WARP; lane++)
        sum += histogram[threadIdx.x * GPU_WARP + (lane + threadIdx.x) % GPU_WARP];
    if (sum)
        topo_atomic_add_u64(&counts[job.is_v ? BINS - 1 - threadIdx.x : threadIdx.x],
                            static_cast<uint64_t>(job.is_v && LINES == 4 ? -sum : sum));
}

topo_status ecc_count_bytes_cuda(topo_run *run, const ecc_tile *tile, const ecc_histogram *histogram) {
    const int axis = tile->is_3d ? 0 : 1;
    const uint32_t flip = (tile->scale.dtype == TOPO_I8 ? 0x80 : 0) ^ tile->scale.flip ^ (tile->is_v ? 0xff : 0);
    march job = {};
    job.values = static_cast<const uint8_t *>(tile->values);
    job.planes = tile->slab[axis];
    job.rows = tile->is_3d ? tile->slab[1] : 1;
    job.width = tile->slab[2];
    job.first_plane = tile->start[axis];
    job.end_plane = tile->start[axis] + tile->side[axis];
    job.first_row = tile->is_3d ? tile->start[1] : 0;
    job.own_rows = tile->is_3d ? tile->side[1] : 1;
    job.flip = flip * EACH_BYTE;
    job.outside = tile->is_v ? 0 : ~0U;
    job.is_v = tile->is_v;

    /* Long marches spread the cost of their first planes and of the histogram; two waves of blocks fill the device. */
    const int64_t per_plane = int64_t{job.own_rows} * job.width / (4 * WORDS);
    const int64_t marches = topo_max(1, int64_t{6} * topo_run_facts(run)->multiprocessors * BLOCK / per_plane);
    job.planes_per_thread = static_cast<int>(topo_min(topo_ceil_div(tile->side[axis], marches), 1024));
    const int64_t threads = per_plane * topo_ceil_div(tile->side[axis], job.planes_per_thread);
    const auto count_packed = tile->is_3d ? count_bytes<4> : count_bytes<2>;
    return TOPO_LAUNCH(run, count_packed, static_cast<unsigned>(topo_ceil_div(threads, BLOCK)), BLOCK, 0, job,
                       histogram->counts);
}
