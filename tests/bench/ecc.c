/* Times the Euler curve of a volume that is already on the GPU, of one in pinned memory, and their bare copy.
 *
 *     bench-ecc FILE OFFSET DTYPE NZ NY NX BINS */
#include "topo/ecc.h"
#include "program.h"
#include "topo/values.h"

typedef struct {
    topo_array pinned, on_device;
    topo_ecc_options options;
} subject;

static topo_status copy_up(topo_run *run, const void *given) {
    const subject *volume = given;
    return topo_upload(run, volume->on_device.data, volume->pinned.data, topo_array_bytes(&volume->pinned));
}

static topo_status find_curve(topo_run *run, const topo_array *values, const topo_ecc_options *options) {
    topo_source source = topo_source_of_array(values);
    topo_ecc_curve curve;
    return topo_ecc(run, &(topo_image){.values = &source}, options, &curve);
}

static topo_status find_on_device(topo_run *run, const void *given) {
    const subject *volume = given;
    return find_curve(run, &volume->on_device, &volume->options);
}

static topo_status find_streamed(topo_run *run, const void *given) {
    const subject *volume = given;
    return find_curve(run, &volume->pinned, &volume->options);
}

static topo_status spread_bins(topo_run *run, int64_t bins, subject *volume) {
    topo_extremes extremes;
    double *thresholds = topo_alloc(run, TOPO_HOST, bins, sizeof *thresholds);
    TOPO_TRY(topo_slab_extremes(run, &(topo_slab){.values = volume->on_device}, &extremes));
    const double low = topo_double_of_key(volume->pinned.dtype, extremes.lowest);
    const double high = topo_double_of_key(volume->pinned.dtype, extremes.highest);
    for (int64_t i = 0; i < bins; i++)
        thresholds[i] = low + (high - low) * (double)(i + 1) / (double)bins;
    volume->options = (topo_ecc_options){.thresholds = thresholds, .threshold_count = bins};
    return TOPO_OK;
}

static topo_status measure(topo_run *run, char **words) {
    const int64_t shape[3] = {strtoll(words[3], NULL, 10), strtoll(words[4], NULL, 10), strtoll(words[5], NULL, 10)};
    topo_dtype dtype;
    if (!topo_dtype_named(words[2], &dtype))
        return topo_fail(run, TOPO_INVALID, "%s is no type", words[2]);
    subject volume = {0};
    TOPO_TRY(topo_array_alloc(run, TOPO_PINNED, dtype, 3, shape, &volume.pinned));
    FILE *file = fopen(words[0], "rb");
    const bool loaded = file && fseek(file, strtol(words[1], NULL, 10), SEEK_SET) == 0 &&
                        fread(volume.pinned.data, topo_array_bytes(&volume.pinned), 1, file) == 1;
    if (file)
        fclose(file);
    if (!loaded)
        return topo_fail(run, TOPO_UNREADABLE, "cannot read %s", words[0]);
    volume.on_device = volume.pinned;
    TOPO_TRY(topo_array_to_device(run, &volume.on_device));
    TOPO_TRY(spread_bins(run, strtoll(words[6], NULL, 10), &volume));
    const double copy = median_ms(run, copy_up, &volume);
    const double kernel = median_ms(run, find_on_device, &volume), streamed = median_ms(run, find_streamed, &volume);
    printf("{\"copy\": %f, \"kernel\": %f, \"streamed\": %f}\n", copy, kernel, streamed);
    return topo_run_status(run);
}

int main(int argc, char **argv) {
    if (argc == 8)
        return run_program(TOPO_CUDA, measure, argv + 1);
    fputs("usage: bench-ecc FILE OFFSET DTYPE NZ NY NX BINS\n", stderr);
    return 2;
}
