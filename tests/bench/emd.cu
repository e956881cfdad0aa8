/* The baseline for emd: the primal-dual iteration of Li, Ryu, Osher, Yin and Gangbo, for the l2 cost on a square.
 *
 *     bench-emd SURPLUS SIDE OPTIMUM TOLERANCE BALANCE
 *
 * SURPLUS holds source - target as raw float32, for unit masses. BALANCE is the flux's step over the potential's, times
 * the side to the fourth. The iteration has no stopping test of its own, so it is told the optimum: it stops when its
 * cost is that near to it and that little mass is misplaced. Only the steps are timed. */
#include <cmath>
#include <vector>

#include "core/launch.cuh"
#include "program.h"

constexpr int TILE_X = 32, TILE_Y = 8;
constexpr int STEPS_A_GRAPH = 200; /* even, so that the latest values end where they began */
constexpr int MOST_STEPS = 400000;

struct problem {
    const float *surplus;
    int side;
    float flux_step, potential_step;
};

/* The flux along x and y, and the potential. */
using pixel = float4;

static __device__ float2 next_flux(const problem &p, const pixel *old, int x, int y) {
    const pixel here = old[y * p.side + x];
    const float along_x = x + 1 < p.side ? here.x + p.flux_step * (old[y * p.side + x + 1].z - here.z) : 0;
    const float along_y = y + 1 < p.side ? here.y + p.flux_step * (old[(y + 1) * p.side + x].z - here.z) : 0;
    const float kept = fmaxf(0, 1 - p.flux_step * rsqrtf(along_x * along_x + along_y * along_y));
    return {kept * along_x, kept * along_y};
}

/* One kernel a step: each pixel also works out the two new fluxes that enter it. */
static __global__ void step_kernel(problem p, const pixel *__restrict__ old, pixel *__restrict__ next) {
    const int x = blockIdx.x * TILE_X + threadIdx.x, y = blockIdx.y * TILE_Y + threadIdx.y, at = y * p.side + x;
    if (x >= p.side || y >= p.side)
        return;
    const float2 flux = next_flux(p, old, x, y);
    float leaves = 2 * (flux.x + flux.y) - old[at].x - old[at].y;
    if (x > 0)
        leaves -= 2 * next_flux(p, old, x - 1, y).x - old[at - 1].x;
    if (y > 0)
        leaves -= 2 * next_flux(p, old, x, y - 1).y - old[at - p.side].y;
    next[at] = {flux.x, flux.y, old[at].z + p.potential_step * (leaves - p.surplus[at]), 0};
}

static topo_status capture_steps(topo_run *run, const problem &p, pixel *both, cudaGraphExec_t *steps) {
    const dim3 blocks(topo_ceil_div(p.side, TILE_X), topo_ceil_div(p.side, TILE_Y));
    pixel *const halves[] = {both, both + p.side * p.side};
    cudaGraph_t graph;
    TOPO_CUDA_TRY(run, cudaStreamBeginCapture(topo_stream(run), cudaStreamCaptureModeThreadLocal));
    for (int step = 0; step < STEPS_A_GRAPH; step++)
        TOPO_LAUNCH(run, step_kernel, blocks, dim3(TILE_X, TILE_Y), 0, p, halves[step % 2], halves[1 - step % 2]);
    TOPO_CUDA_TRY(run, cudaStreamEndCapture(topo_stream(run), &graph));
    TOPO_CUDA_TRY(run, cudaGraphInstantiate(steps, graph));
    TOPO_CUDA_TRY(run, cudaGraphUpload(*steps, topo_stream(run)));
    return topo_check_cuda(run, cudaGraphDestroy(graph), "freeing the graph");
}

static double error_of(const std::vector<pixel> &pixels, const std::vector<float> &surplus, int side, double optimum) {
    double cost = 0, misplaced = 0;
    for (int at = 0; at < side * side; at++) {
        const pixel here = pixels[at];
        const double enters = (at > 0 ? pixels[at - 1].x : 0) + (at >= side ? pixels[at - side].y : 0);
        cost += std::sqrt(double{here.x} * here.x + double{here.y} * here.y);
        misplaced += std::fabs(here.x + here.y - enters - surplus[at]) / 2;
    }
    return std::fmax(std::fabs(cost / optimum - 1), misplaced);
}

static topo_status iterate(topo_run *run, const std::vector<float> &surplus, int side, char **numbers) {
    const double optimum = strtod(numbers[0], nullptr), tolerance = strtod(numbers[1], nullptr);
    /* The product of the steps must stay below 1 / 8. */
    const double lean = std::sqrt(strtod(numbers[2], nullptr)) / side / side, step = 0.35;
    std::vector<pixel> pixels(surplus.size());
    auto *on_device = static_cast<float *>(topo_alloc(run, TOPO_DEVICE, side * side, sizeof(float)));
    auto *both = static_cast<pixel *>(topo_alloc_zeroed(run, TOPO_DEVICE, 2 * side * side, sizeof(pixel)));
    TOPO_TRY(topo_upload(run, on_device, surplus.data(), surplus.size() * sizeof(float)));
    cudaGraphExec_t steps;
    TOPO_TRY(capture_steps(run, {on_device, side, float(step * lean), float(step / lean)}, both, &steps));
    TOPO_TRY(topo_wait(run));

    double milliseconds = 0, error = INFINITY;
    int done = 0;
    while (!(error <= tolerance) && done < MOST_STEPS) {
        const double began = topo_clock_ms();
        for (const int until = done + done / 25; done <= until; done += STEPS_A_GRAPH)
            TOPO_CUDA_TRY(run, cudaGraphLaunch(steps, topo_stream(run)));
        TOPO_TRY(topo_wait(run));
        milliseconds += topo_clock_ms() - began;
        TOPO_TRY(topo_download(run, pixels.data(), both, pixels.size() * sizeof(pixel)));
        error = error_of(pixels, surplus, side, optimum);
    }
    printf("{\"steps\": %d, \"ms\": %g, \"error\": %g}\n", done, milliseconds, error);
    return topo_check_cuda(run, cudaGraphExecDestroy(steps), "freeing the graph");
}

static topo_status measure(topo_run *run, char **words) {
    const int side = static_cast<int>(strtol(words[1], nullptr, 10));
    FILE *file = side > 0 && side <= 16384 ? fopen(words[0], "rb") : nullptr;
    std::vector<float> surplus(file ? side * side : 0);
    const bool loaded = file && fread(surplus.data(), sizeof(float), surplus.size(), file) == surplus.size();
    if (file)
        fclose(file);
    return loaded ? iterate(run, surplus, side, words + 2)
                  : topo_fail(run, TOPO_UNREADABLE, "cannot read %s", words[0]);
}

int main(int argc, char **argv) {
    if (argc == 6)
        return run_program(TOPO_CUDA, measure, argv + 1);
    fputs("usage: bench-emd SURPLUS SIDE OPTIMUM TOLERANCE BALANCE\n", stderr);
    return 2;
}
