/* DICOM files as one image: choosing a series, and ordering its frames in space and time. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "worker/formats/dicom_file.h"
#include "worker/formats/readers.h"
#include "worker/vector3.h"

#define SAME_PLACE_MM 2e-3
#define SAME_DIRECTION 2e-3
#define EVEN_STEP 0.05
#define ROUNDED_POSITION_MM 0.2
#define MOST_RESTORED_SLICES 100000

/* Frames by position, and at each position by time. */
typedef struct {
    dicom_frame *frames;
    int64_t count, slices, times;
    double normal[3];
    bool has_position, chose_segment;
} dicom_series;

static int compare_numbers(double a, double b) {
    return (a > b) - (a < b);
}

static int by_series_and_instance(const void *one, const void *other) {
    const dicom_file *a = *(const dicom_file *const *)one, *b = *(const dicom_file *const *)other;
    int order = strcmp(a->series, b->series);
    order = order ? order : strcmp(a->instance, b->instance);
    order = order ? order : compare_numbers(a->instance_number, b->instance_number);
    for (int i = 0; i < 3 && !order && (a->frames->has_position || b->frames->has_position); i++)
        order = a->frames->has_position != b->frames->has_position
                    ? a->frames->has_position - b->frames->has_position
                    : compare_numbers(a->frames->position[i], b->frames->position[i]);
    return order;
}

/* Sorts the files with pixels by series, and drops second copies. Some anonymisers give all slices one UID, so a copy
 * must have the same number and position too. */
static int64_t list_images(const dicom_file *files, int64_t count, const dicom_file **images) {
    int64_t listed = 0, kept = 0;
    for (int64_t i = 0; i < count; i++)
        if (files[i].frame_count > 0)
            images[listed++] = &files[i];
    qsort(images, (size_t)listed, sizeof(dicom_file *), by_series_and_instance);
    for (int64_t i = 0; i < listed; i++)
        if (kept == 0 || !images[i]->instance[0] || by_series_and_instance(&images[kept - 1], &images[i]) != 0)
            images[kept++] = images[i];
    return kept;
}

/* A dataset that leaves the choice for later is described by its longest series. */
static topo_status gather_series(const reading *reading, const dicom_file **images, int64_t count,
                                 dicom_series *series) {
    const char *wanted = param_text(reading->params, "series");
    choice_list choices = {0};
    int64_t first = -1;
    for (int64_t begin = 0, end = 0; begin < count; begin = end) {
        int64_t frames = 0;
        for (; end < count && strcmp(images[end]->series, images[begin]->series) == 0; end++)
            frames += images[end]->frame_count;
        choice_list_add(&choices, "%s (%lld images)", images[begin]->series, (long long)frames);
        if (wanted ? strcmp(wanted, images[begin]->series) == 0 : frames > series->count) {
            first = begin;
            series->count = frames;
        }
    }
    if (first < 0 || (!wanted && choices.count > 1 && !reading->describing))
        return reading_refuse_series(reading, &choices);
    series->frames = topo_alloc(reading->job->run, TOPO_HOST, series->count, sizeof *series->frames);
    TOPO_TRY(topo_run_status(reading->job->run));
    for (int64_t done = 0; done < series->count; done += images[first++]->frame_count) {
        if (images[first]->refusal)
            return reading_fail(reading, "the DICOM series %s", images[first]->refusal);
        memcpy(series->frames + done, images[first]->frames, (size_t)images[first]->frame_count * sizeof(dicom_frame));
    }
    return TOPO_OK;
}

static int by_segment(const void *one, const void *other) {
    return ((const dicom_frame *)one)->segment - ((const dicom_frame *)other)->segment;
}

/* A segmentation's segments may overlap and each has slices of its own, so `frame` chooses one as it would a time. */
static topo_status choose_segment(const reading *reading, dicom_series *series) {
    dicom_frame *frames = series->frames;
    const int64_t total = series->count, wanted = param_integer(reading->params, "frame");
    qsort(frames, (size_t)total, sizeof *frames, by_segment);
    series->chose_segment = frames[0].segment != frames[total - 1].segment;
    if (!series->chose_segment)
        return TOPO_OK;
    choice_list choices = {0};
    for (int64_t begin = 0, end = 0; begin < total; begin = end) {
        while (end < total && frames[end].segment == frames[begin].segment)
            end++;
        if (choices.count == wanted) {
            series->frames = frames + begin;
            series->count = end - begin;
        }
        choice_list_add(&choices, "%lld (segment %d)", (long long)choices.count, frames[begin].segment);
    }
    if (param_has(reading->params, "frame") ? wanted < choices.count : reading->describing)
        return TOPO_OK;
    return reading_refuse(reading, "the DICOM segmentation has %lld segments; give frame as one of %s",
                          (long long)choices.count, choices.text);
}

static bool are_close(const double *one, const double *other, int count, double tolerance) {
    for (int i = 0; i < count; i++)
        if (fabs(one[i] - other[i]) > tolerance)
            return false;
    return true;
}

static topo_status check_alike(const reading *reading, const dicom_series *series) {
    const dicom_frame *first = series->frames, *end = first + series->count;
    for (const dicom_frame *frame = first; frame < end; frame++)
        if (frame->has_position != first->has_position ||
            (first->has_position && !are_close(frame->orientation, first->orientation, 6, SAME_DIRECTION)))
            return reading_fail(reading, "the DICOM series has slices of more than one orientation, or some without a "
                                         "position; leave out localizers and the like");
    const dicom_pixels *pixels = &first->file->pixels;
    for (const dicom_frame *frame = first; frame < end; frame++) {
        const dicom_pixels *own = &frame->file->pixels;
        if (own->rows != pixels->rows || own->columns != pixels->columns || own->samples != pixels->samples ||
            dense_dtype(frame->file->type) != dense_dtype(first->file->type) ||
            !are_close(frame->spacing, first->spacing, 2, 1e-3 * fabs(first->spacing[0])))
            return reading_fail(reading,
                                "the DICOM series has slices that differ in shape, type or pixel spacing; send "
                                "those of one volume");
    }
    return TOPO_OK;
}

static int by_height(const void *one, const void *other) {
    return compare_numbers(((const dicom_frame *)one)->height, ((const dicom_frame *)other)->height);
}

static int by_time(const void *one, const void *other) {
    const dicom_frame *a = one, *b = other;
    const int order = compare_numbers(a->file->instance_number, b->file->instance_number);
    return order                ? order
           : a->file != b->file ? (a->file < b->file ? -1 : 1)
                                : (a->index > b->index) - (a->index < b->index);
}

/* Frames without positions all count as lying at one, and so as time points. */
static topo_status order_frames(const reading *reading, dicom_series *series) {
    dicom_frame *frames = series->frames;
    series->has_position = frames->has_position;
    cross3(frames->orientation, frames->orientation + 3, series->normal);
    const double length = sqrt(dot3(series->normal, series->normal));
    for (int i = 0; i < 3; i++)
        series->normal[i] /= series->has_position ? length : 1;
    for (int64_t i = 0; i < series->count; i++)
        frames[i].height = series->has_position ? dot3(frames[i].position, series->normal) : 0;
    qsort(frames, (size_t)series->count, sizeof *frames, by_height);
    for (int64_t begin = 0, end = 0; begin < series->count; begin = end, series->slices++) {
        while (end < series->count && frames[end].height - frames[begin].height <= SAME_PLACE_MM)
            end++;
        if (begin > 0 && end - begin != series->times)
            return reading_fail(reading,
                                "the DICOM series has duplicate slices: %lld at one position and %lld at the "
                                "next; send one acquisition",
                                (long long)series->times, (long long)(end - begin));
        series->times = end - begin;
        qsort(frames + begin, (size_t)series->times, sizeof *frames, by_time);
    }
    return TOPO_OK;
}

static const dicom_frame *frame_at(const dicom_series *series, int64_t slice, int64_t time) {
    return &series->frames[slice * series->times + time];
}

/* A segmentation leaves out its empty slices. They are put back if the others lie at whole steps from the first. */
static topo_status restore_blank_slices(const reading *reading, dicom_series *series) {
    const dicom_frame *frames = series->frames;
    const double step = fabs(frames->slice_step);
    double last = -1;
    bool step_is_known = !frames->step_is_thickness;
    for (int64_t i = 0; i < series->count; i++) {
        const double slice = (frames[i].height - frames->height) / step;
        if (!(fabs(slice - round(slice)) <= EVEN_STEP / 2 && round(slice) > last && slice < MOST_RESTORED_SLICES))
            return TOPO_OK;
        step_is_known |= i > 0 && round(slice) == last + 1;
        last = round(slice);
    }
    if (!step_is_known)
        return TOPO_OK;
    series->count = series->slices = (int64_t)last + 1;
    series->frames = topo_alloc(reading->job->run, TOPO_HOST, series->count, sizeof *frames);
    TOPO_TRY(topo_run_status(reading->job->run));
    const double lowest = frames->height;
    for (dicom_frame *frame = series->frames; frame < series->frames + series->count; frame++) {
        const double short_by = lowest + (double)(frame - series->frames) * step - frames->height;
        *frame = *frames;
        frame->is_blank = short_by < -step / 2;
        for (int i = 0; i < 3 && frame->is_blank; i++)
            frame->position[i] += short_by * series->normal[i];
        frame->height += frame->is_blank ? short_by : 0;
        frames += !frame->is_blank;
    }
    return TOPO_OK;
}

static int by_value(const void *one, const void *other) {
    return compare_numbers(*(const double *)one, *(const double *)other);
}

static topo_status check_steps(const reading *reading, dicom_series *series) {
    const int64_t count = series->slices - 1;
    double *steps = topo_alloc(reading->job->run, TOPO_HOST, count, sizeof *steps);
    TOPO_TRY(topo_run_status(reading->job->run));
    for (int64_t i = 0; i < count; i++)
        steps[i] = frame_at(series, i + 1, 0)->height - frame_at(series, i, 0)->height;
    qsort(steps, (size_t)count, sizeof *steps, by_value);
    const double median = (steps[count / 2] + steps[(count - 1) / 2]) / 2;
    if (steps[0] >= median * (1 - EVEN_STEP) && steps[count - 1] <= median * (1 + EVEN_STEP))
        return TOPO_OK;
    series->has_position = false;
    if (param_has(reading->params, "spacing"))
        return TOPO_OK;
    return reading_fail(reading,
                        "the DICOM series has a gap: its slices lie from %.4g to %.4g mm apart; send the "
                        "missing ones, or give spacing to stack them as they are",
                        steps[0], steps[count - 1]);
}

/* Slices that were scanned in several stations may each have a centre of their own. */
static topo_status check_alignment(const reading *reading, dicom_series *series, const double direction[3]) {
    const dicom_frame *first = frame_at(series, 0, 0);
    const double half_pixel = fmin(first->spacing[0], first->spacing[1]) / 2;
    double farthest = 0;
    for (int64_t slice = 1; slice < series->slices; slice++) {
        const dicom_frame *frame = frame_at(series, slice, 0);
        double shift[3];
        for (int i = 0; i < 3; i++)
            shift[i] = frame->position[i] - first->position[i] - (frame->height - first->height) * direction[i];
        farthest = fmax(farthest, sqrt(dot3(shift, shift)));
    }
    if (!(half_pixel > 0) || farthest <= fmax(half_pixel, ROUNDED_POSITION_MM))
        return TOPO_OK;
    series->has_position = false;
    if (param_has(reading->params, "spacing"))
        return TOPO_OK;
    return reading_fail(reading,
                        "the DICOM series has slices that are shifted by up to %.4g mm within their plane; send one "
                        "acquisition, or give spacing to stack them as they are",
                        farthest);
}

/* Under gantry tilt the spacing is still the step along the normal. The direction is then longer than 1, so that the
 * two together lead from each slice to the next. */
static topo_status add_z_axis(const reading *reading, dicom_series *series, stored_array *array) {
    TOPO_TRY(check_steps(reading, series));
    const dicom_frame *first = frame_at(series, 0, 0), *last = frame_at(series, series->slices - 1, 0);
    stored_axis *z = stored_array_add_axis(array, 'z', series->slices, 1);
    const double depth = last->height - first->height;
    z->spacing = depth / (double)(series->slices - 1);
    for (int i = 0; i < 3; i++)
        z->direction[i] = (last->position[i] - first->position[i]) / depth;
    TOPO_TRY(check_alignment(reading, series, z->direction));
    if (are_close(z->direction, series->normal, 3, SAME_DIRECTION + 0.01 / depth))
        memcpy(z->direction, series->normal, sizeof z->direction);
    else
        job_warn(reading->job,
                 "%s has a gantry tilt of %.1f degrees: its slices are stacked as stored, so the volume "
                 "is sheared",
                 reading->input, acos(1 / sqrt(dot3(z->direction, z->direction))) * 180 / M_PI);
    return TOPO_OK;
}

static void add_plane_axes(const reading *reading, const dicom_series *series, stored_array *array) {
    const dicom_frame *first = series->frames;
    const dicom_file *file = first->file;
    array->samples.type = dense_native_type(dense_dtype(file->type));
    array->is_rgb = file->pixels.samples == 3;
    stored_array_add_picture_axes(array, file->pixels.rows, file->pixels.columns);
    for (int i = 0; i < 2; i++) {
        stored_axis *axis = stored_array_axis(array, "yx"[i]);
        stored_axis_set_step(axis, first->orientation + 3 * (1 - i));
        axis->spacing = first->spacing[i];
    }
    array->unit = first->spacing[0] != 0 || series->slices > 1 ? UNIT_MM : UNIT_NONE;
    array->has_position = series->has_position && first->spacing[0] != 0;
    memcpy(array->origin, first->position, sizeof array->origin);
    if (strcmp(file->pixels.photometric, "MONOCHROME1") == 0)
        reading_warn_of_white(reading);
    if (strcmp(file->pixels.photometric, "PALETTE COLOR") == 0)
        reading_warn_of_palette(reading);
    if (file->has_lut)
        job_warn(reading->job, "%s has a modality lookup table, which is not applied", reading->input);
}

/* Decodes the time points from `first_time` on that the array's `leading` axes count. */
static topo_status decode_frames(const reading *reading, const dicom_series *series, int64_t first_time, int leading,
                                 stored_array *array) {
    topo_run *run = reading->job->run;
    size_t size = 0;
    TOPO_TRY(stored_array_size(reading, array, &size));
    TOPO_TRY(topo_expect(run, TOPO_HOST, (double)size));
    const int64_t count = topo_shape_count(leading, array->samples.shape);
    unsigned char *samples = topo_alloc(run, TOPO_HOST, (int64_t)size, 1);
    rescale *scales = topo_alloc(run, TOPO_HOST, count, sizeof *scales);
    TOPO_TRY(topo_run_status(run));
#pragma omp parallel for num_threads(count > 1 ? topo_threads(run) : 1) schedule(dynamic)
    for (int64_t i = 0; i < count; i++) {
        const dicom_frame *frame = frame_at(series, i % series->slices, first_time + i / series->slices);
        scales[i] = frame->scale.slope == 0 || array->is_rgb ? (rescale){1, 0} : frame->scale;
        dicom_frame_decode(reading, frame, samples + size / (size_t)count * (size_t)i);
    }
    TOPO_TRY(topo_run_status(run));
    TOPO_TRY(stored_array_attach(reading, array, (byte_span){samples, size}));
    return rescale_array(reading, scales, leading, array);
}

static topo_status read_series(const reading *reading, dicom_series *series, stored_array *array) {
    TOPO_TRY(choose_segment(reading, series));
    TOPO_TRY(check_alike(reading, series));
    TOPO_TRY(order_frames(reading, series));
    if (series->frames->file->is_segmentation)
        TOPO_TRY(restore_blank_slices(reading, series));
    /* Only the chosen time point is decoded, unless `axes` may make something else of them. */
    *array = (stored_array){.format = "dicom",
                            .chose_series = true,
                            .chose_frame = series->chose_segment || !param_has(reading->params, "axes")};
    int64_t time = 0;
    if (!array->chose_frame && series->times > 1)
        stored_array_add_axis(array, 't', series->times, 1);
    if (series->slices > 1)
        TOPO_TRY(add_z_axis(reading, series, array));
    if (series->chose_segment && series->times > 1)
        return reading_fail(reading, "the DICOM segmentation has duplicate slices in one segment; send one time point");
    if (array->chose_frame && !series->chose_segment)
        TOPO_TRY(reading_choose_frame(reading, series->times, &time));
    const int leading = array->samples.ndim;
    add_plane_axes(reading, series, array);
    return decode_frames(reading, series, time, leading, array);
}

topo_status dicom_open_files(const reading *reading, const byte_span *files, int64_t count, stored_array *array) {
    topo_run *run = reading->job->run;
    dicom_file *parsed = topo_alloc(run, TOPO_HOST, count, sizeof *parsed);
    const dicom_file **images = topo_alloc(run, TOPO_HOST, count, sizeof(dicom_file *));
    TOPO_TRY(topo_run_status(run));
#pragma omp parallel for num_threads(count > 1 ? topo_threads(run) : 1) schedule(dynamic)
    for (int64_t i = 0; i < count; i++)
        dicom_file_parse(reading, files[i], &parsed[i]);
    TOPO_TRY(topo_run_status(run));
    const int64_t image_count = list_images(parsed, count, images);
    if (image_count == 0)
        return reading_fail(reading, "the DICOM has no pixel data, so no image: it is a plan, a report or a structure "
                                     "set; send contours as a mask");
    dicom_series series = {0};
    TOPO_TRY(gather_series(reading, images, image_count, &series));
    return read_series(reading, &series, array);
}

static topo_status open_dicom(const reading *reading, stored_array *array) {
    return dicom_open_files(reading, &reading->bytes, 1, array);
}

const image_reader dicom_reader = {dicom_recognises, open_dicom};
