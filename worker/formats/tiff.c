/* TIFF files as images: series, pyramid levels and spacing. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "worker/formats/bytes.h"
#include "worker/formats/readers.h"
#include "worker/formats/slide.h"
#include "worker/formats/tiff_layout.h"

#define MOST_KINDS 4096

static bool pages_are_alike(const tiff_page *a, const tiff_page *b) {
    return a->width == b->width && a->height == b->height && a->bits == b->bits && a->samples == b->samples &&
           a->sample_format == b->sample_format && a->planar == b->planar;
}

static bool is_slice(const tiff_page *page) {
    return !page->reduced && !page->is_mask;
}

/* Adds a page to `kinds` unless one like it is there. */
static topo_status note_kind(const reading *reading, const tiff_page *page, const tiff_page **kinds, int *count) {
    for (int i = *count - 1; i >= 0; i--)
        if (pages_are_alike(page, kinds[i]))
            return TOPO_OK;
    if (*count == MOST_KINDS)
        return reading_fail(reading, "the file has TIFF pages of over %d shapes; save those of one image", MOST_KINDS);
    kinds[(*count)++] = page;
    return TOPO_OK;
}

/* Pages of one shape and type are a series, and stack along z. */
static topo_status plain_layout(const reading *reading, const tiff_file *file, tiff_layout *layout) {
    const tiff_page *kinds[MOST_KINDS];
    int count = 0;
    choice_list choices = {0};
    for (int64_t i = 0; i < file->page_count; i++)
        if (is_slice(&file->pages[i]))
            TOPO_TRY(note_kind(reading, &file->pages[i], kinds, &count));
    if (count == 0 && file->page_count > 1)
        return reading_fail(reading,
                            "the file has only reduced TIFF pages or SubIFDs, as a camera's raw format does; save it "
                            "as a plain TIFF");
    if (count == 0)
        kinds[count++] = file->pages;
    for (int i = 0; i < count; i++)
        choice_list_add(&choices, "%d (%u x %u)", i, kinds[i]->height, kinds[i]->width);
    int64_t series = 0;
    TOPO_TRY(reading_choose_series(reading, &choices, &series));
    layout->planes = topo_alloc(reading->job->run, TOPO_HOST, file->page_count, sizeof(tiff_page *));
    TOPO_TRY(topo_run_status(reading->job->run));
    for (const tiff_page *page = file->pages; page < file->pages + file->page_count; page++)
        if (page == kinds[series] || (is_slice(page) && pages_are_alike(page, kinds[series])))
            layout->planes[layout->plane_count++] = page;
    stack_axes_add(&layout->axes, 'z', layout->plane_count);
    /* tifffile puts the array's shape in a second description if its caller gives one of their own. */
    const tiff_field second = tiff_page_field(kinds[series], TIFFTAG_IMAGEDESCRIPTION, 1);
    const tiff_field text = BYTES_HAVE(second.value, 0, "{\"shape\"")
                                ? second
                                : tiff_page_field(kinds[series], TIFFTAG_IMAGEDESCRIPTION, 0);
    const char *description = reading_copy_text(reading, (const char *)text.value.data,
                                                text.count < text.value.size ? text.count : text.value.size);
    TOPO_TRY(topo_run_status(reading->job->run));
    return tiff_apply_description(reading, description, layout);
}

/* Steps through the reduced pages that follow one of the planes; gives NULL after the last. */
static const tiff_page *next_reduction(const tiff_page *page) {
    const tiff_page *end = page->file->pages + page->file->page_count;
    for (page++; page < end && !is_slice(page); page++)
        if (!page->is_mask)
            return page;
    return NULL;
}

static int wider_first(const void *one, const void *other) {
    const tiff_page *a = *(const tiff_page *const *)one, *b = *(const tiff_page *const *)other;
    return a->width != b->width ? (a->width < b->width ? 1 : -1) : (a->offset > b->offset) - (a->offset < b->offset);
}

/* Replaces the planes with their reductions at `pyramid_level`. */
static topo_status choose_level(const reading *reading, tiff_layout *layout) {
    const int64_t level = param_integer(reading->params, "pyramid_level");
    if (level == 0)
        return TOPO_OK;
    const tiff_page *kinds[MOST_KINDS];
    int count = 0;
    for (int64_t i = 0; i < layout->plane_count; i++)
        for (const tiff_page *page = next_reduction(layout->planes[i]); page; page = next_reduction(page))
            TOPO_TRY(note_kind(reading, page, kinds, &count));
    TOPO_TRY(reading_check_level(reading, count + 1));
    qsort(kinds, (size_t)count, sizeof(tiff_page *), wider_first);
    const tiff_page **reduced = topo_alloc(reading->job->run, TOPO_HOST, layout->plane_count, sizeof(tiff_page *));
    TOPO_TRY(topo_run_status(reading->job->run));
    int64_t found = 0;
    for (int64_t i = 0; i < layout->plane_count; i++)
        for (const tiff_page *page = next_reduction(layout->planes[i]); page; page = next_reduction(page))
            if (pages_are_alike(page, kinds[level - 1]) && found++ < layout->plane_count)
                reduced[found - 1] = page;
    if (found != topo_shape_count(layout->axes.count, layout->axes.length))
        return reading_refuse(reading,
                              "the file does not have one page for each plane at that pyramid_level; use level 0");
    layout->planes = reduced;
    return TOPO_OK;
}

static bool is_screen_or_print_setting(double per_inch) {
    static const double settings[] = {1, 72, 96, 150, 300, 600};
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++)
        if (fabs(per_inch / settings[i] - 1) < 2e-4)
            return true;
    return false;
}

static void calibrate_by_resolution(const tiff_page *page, tiff_layout *layout) {
    const double unit = page->resolution_unit == RESUNIT_INCH         ? 25.4
                        : page->resolution_unit == RESUNIT_CENTIMETER ? 10
                                                                      : 0;
    const double *per_unit = page->resolution;
    if (unit == 0 || !(per_unit[0] > 0 && per_unit[1] > 0) ||
        (is_screen_or_print_setting(per_unit[0] * 25.4 / unit) &&
         is_screen_or_print_setting(per_unit[1] * 25.4 / unit)))
        return;
    layout->spacing[1] = unit / per_unit[0];
    layout->spacing[2] = unit / per_unit[1];
    layout->unit_mm = 1;
}

static topo_status stack_planes(const reading *reading, const tiff_layout *layout, stored_array *array) {
    stored_array *layers = topo_alloc(reading->job->run, TOPO_HOST, layout->plane_count, sizeof *layers);
    TOPO_TRY(topo_run_status(reading->job->run));
    for (int64_t i = 0; i < layout->plane_count; i++)
        TOPO_TRY(tiff_page_array(reading, layout->planes[i], &layers[i]));
    if (layout->plane_count == topo_shape_count(layout->axes.count, layout->axes.length))
        return stack_layers(reading, layers, &layout->axes, array);
    if (layout->plane_count > 1 || layers->decode)
        return reading_fail(reading,
                            "the file is truncated: its description counts more planes than its %lld TIFF pages",
                            (long long)layout->plane_count);
    const byte_span bytes = layout->planes[0]->file->bytes;
    const size_t offset = layout->planes[0]->plain_samples;
    TOPO_TRY(stack_evenly(reading, layers, 0, &layout->axes, array));
    return stored_array_attach(reading, array, (byte_span){bytes.data + offset, bytes.size - offset});
}

/* tifffile makes pages of an array's last two axes, and colours of 3 or 4 planes, whatever their names say. */
static void take_named_axes(const stack_axes *named, stored_array *array) {
    if (named->count != array->samples.ndim ||
        memcmp(named->length, array->samples.shape, (size_t)named->count * sizeof *named->length) != 0)
        return;
    const stored_axis *samples = array->is_rgb ? stored_array_axis(array, 'c') : NULL;
    for (int axis = 0; axis < named->count; axis++) {
        const char role = named->role[axis];
        const bool is_fourth_channel = role == 'c' && axis < named->count - 1 && array->alphas;
        if (&array->axes[axis] == samples && ((role != 's' && role != 'c') || is_fourth_channel)) {
            array->is_rgb = false;
            array->alphas = 0;
        }
        array->axes[axis].role = (char)(role == 's' ? 'c' : role);
    }
}

static topo_status open_tiff(const reading *reading, stored_array *array) {
    const tiff_file *file = NULL;
    TOPO_TRY(tiff_file_open(reading, reading->bytes, &file));
    if (file->is_slide)
        return slide_open(reading, file, array);
    tiff_layout layout = {0};
    TOPO_TRY(tiff_is_ome(file) ? tiff_ome_layout(reading, file, &layout) : plain_layout(reading, file, &layout));
    const tiff_page *finest = layout.planes[0];
    if (!layout.is_calibrated)
        calibrate_by_resolution(finest, &layout);
    TOPO_TRY(choose_level(reading, &layout));
    TOPO_TRY(stack_planes(reading, &layout, array));
    take_named_axes(&layout.named, array);
    if (layout.has_no_colours) {
        array->is_rgb = false;
        array->alphas = 0;
    }
    stored_axis *z = stored_array_axis(array, 'z');
    if (z)
        z->spacing = layout.spacing[0];
    stored_array_axis(array, 'y')->spacing = layout.spacing[1] * ((double)finest->height / layout.planes[0]->height);
    stored_array_axis(array, 'x')->spacing = layout.spacing[2] * ((double)finest->width / layout.planes[0]->width);
    stored_array_set_unit(array, layout.unit_mm);
    array->chose_series = array->chose_level = true;
    return TOPO_OK;
}

const image_reader tiff_reader = {tiff_recognises, open_tiff};
