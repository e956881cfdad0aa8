#include <math.h>

#include "rips/stages.h"

const rips_tuning rips_default_tuning = {
    .most_points_without_tree = 4096,
    .most_points_without_forest = 1024,
    .matrix_entries_per_edge = 128,
    .least_window = 8192,
    .least_part = 2048,
    .first_room = 65536,
    .least_joined = 4,
    .bars_sorted_at_once = 4096,
    .slice_ms = 50,
    .work_weight = 1,
};

bool rips_reserve(topo_run *run, rips_list *list, int64_t more, size_t item_size) {
    if (list->count + more <= list->capacity)
        return true;
    const int64_t capacity = topo_max(list->count + more, topo_max(2 * list->capacity, 256));
    void *items = topo_alloc(run, TOPO_HOST, capacity, item_size);
    if (!items)
        return false;
    if (list->count > 0)
        memcpy(items, list->items, (size_t)list->count * item_size);
    topo_free(run, list->items);
    list->items = items;
    list->capacity = capacity;
    return true;
}

topo_status rips_stage(const rips_task *task, const char *name, double progress) {
    return topo_stage(task->run, name, (task->item + progress * task->joined) / (double)task->item_count);
}

int rips_threads(const rips_task *task, int64_t work) {
    return topo_threads_for(task->run, topo_min(work, INT32_MAX) * task->tuning->work_weight);
}

int64_t rips_room(const rips_task *task) {
    const size_t on_device = topo_room(task->run, TOPO_DEVICE), on_host = topo_room(task->run, TOPO_HOST);
    return (int64_t)fmin((double)(on_device < on_host ? on_device : on_host), 0x1p62);
}

static bool is_prime(int number) {
    for (int factor = 2; factor * factor <= number; factor++)
        if (number % factor == 0)
            return false;
    return number >= 2;
}

static topo_status check_options(topo_run *run, const topo_rips_options *options, int64_t input_count) {
    if (options->modulus > UINT8_MAX || !is_prime(options->modulus))
        return topo_fail(run, TOPO_INVALID, "modulus must be a prime below 256");
    if (options->max_dim < 0 || options->subsample < 0 || options->top < 0 || !(options->threshold >= 0) ||
        !(options->min_persistence >= 0) || !(options->ratio >= 0))
        return topo_fail(run, TOPO_INVALID, "the options must be numbers that are not negative");
    if (input_count > INT32_MAX)
        return topo_fail(run, TOPO_TOO_LARGE, "a job takes at most %d inputs", INT32_MAX);
    return topo_run_status(run);
}

static topo_status add_barcodes(rips_task *task, const topo_rips_input *inputs) {
    const int64_t first = task->bars.count;
    TOPO_TRY(task->joined > 1 ? rips_join(task, inputs) : rips_prepare_input(task));
    TOPO_TRY(rips_build_graph(task));
    TOPO_TRY(rips_find_bars(task));
    return rips_rank_bars(task, first);
}

topo_status rips_with_tuning(topo_run *run, const topo_rips_input *inputs, int64_t input_count,
                             const topo_rips_options *options, const rips_tuning *tuning, topo_rips_result *result) {
    TOPO_TRY(check_options(run, options, input_count));
    topo_memory_hint(run, "set a threshold or lower it, use subsample, or lower max_dim");
    rips_list bars = {0};
    *result = (topo_rips_result){0};
    const uint64_t mark = topo_mark(run);
    for (int32_t item = 0; item < input_count;) {
        rips_task task = {run, options, tuning, item, input_count, .input = inputs[item], .bars = bars};
        task.joined = rips_count_joinable(&task, inputs);
        TOPO_TRY(add_barcodes(&task, inputs));
        item += task.joined;
        bars = task.bars;
        topo_release(run, mark, (const void *[]){bars.items}, 1);
        result->cover_radius = fmaxf(result->cover_radius, task.cover_radius);
        result->device_ms += task.device_ms;
        result->conflicting_edges += task.conflicting_edges;
    }
    result->bars = bars.items;
    result->count = bars.count;
    return TOPO_OK;
}

topo_status topo_rips(topo_run *run, const topo_rips_input *inputs, int64_t input_count,
                      const topo_rips_options *options, topo_rips_result *result) {
    rips_tuning tuning = rips_default_tuning;
    if (!topo_on_gpu(run)) /* which has no launches to save, and reads a matrix faster than lists */
        tuning.least_joined = INT64_MAX;
    return rips_with_tuning(run, inputs, input_count, options, &tuning, result);
}
