#include "worker/formats/dicom_file.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/text.h"
#include "worker/formats/bytes.h"
#include "worker/formats/inflate.h"
#include "worker/vector3.h"

#define PREAMBLE 128
#define UNDEFINED_LENGTH 0xffffffffU
#define SYNTAX(suffix) "1.2.840.10008.1.2" suffix
#define MOST_FRAMES 1000000

enum { FLOAT_PIXELS = 0x0008, DOUBLE_PIXELS = 0x0009, PIXELS = 0x0010 };

/* A data set's bytes, and how its elements are written. */
typedef struct {
    byte_span bytes;
    bool is_explicit, big_endian;
} data_set;

static bool has_representation(byte_span element) {
    return element.size >= 8 && isupper(element.data[4]) && isupper(element.data[5]);
}

bool dicom_recognises(byte_span bytes) {
    if (BYTES_HAVE(bytes, PREAMBLE, "DICM") || BYTES_HAVE(bytes, 0, "DICM\2\0"))
        return true;
    /* Without a preamble, a file starts with a short, early element of group 2 or 8. */
    const bool big_endian = BYTES_HAVE(bytes, 0, "\0\x08");
    const uint64_t group = bytes_integer(bytes, 0, 2, big_endian), element = bytes_integer(bytes, 2, 2, big_endian);
    const uint64_t length = bytes_integer(bytes, 4, 4, false), next_group = bytes_integer(bytes, 8 + length, 2, false);
    return (group == 2 || group == 8) && element <= 0x60 &&
           (has_representation(bytes) || (!big_endian && length > 0 && length <= 128 && next_group == group));
}

static void copy_uid(char *to, const char *from, size_t size) {
    snprintf(to, DICOM_UID_SIZE, "%.*s", (int)(size < DICOM_UID_SIZE ? size : DICOM_UID_SIZE - 1), from);
    for (size_t end = strlen(to); end > 0 && to[end - 1] == ' '; end--)
        to[end - 1] = '\0';
    text_make_printable(to);
}

/* Skips the preamble and file meta. DCMTK would inflate a deflated set without a limit, so that is done here. */
static topo_status find_data_set(const reading *reading, byte_span bytes, char *syntax, data_set *set) {
    bytes = bytes_after(bytes, BYTES_HAVE(bytes, PREAMBLE, "DICM") ? PREAMBLE + 4
                               : BYTES_HAVE(bytes, 0, "DICM")      ? 4
                                                                   : 0);
    while (BYTES_HAVE(bytes, 0, "\2\0")) {
        const bool is_long = BYTES_HAVE(bytes, 4, "OB") || BYTES_HAVE(bytes, 4, "UN") || BYTES_HAVE(bytes, 4, "OW");
        const size_t head = is_long ? 12 : 8, length_size = is_long || !has_representation(bytes) ? 4 : 2;
        const uint64_t length = bytes_integer(bytes, head - length_size, (int)length_size, false);
        if (!bytes_hold(bytes, head, length))
            return reading_fail(reading, "a DICOM file is truncated inside its file meta");
        if (BYTES_HAVE(bytes, 2, "\x10\0"))
            copy_uid(syntax, (const char *)bytes.data + head, length);
        bytes = bytes_after(bytes, head + length);
    }
    if (strcmp(syntax, SYNTAX(".1.99")) == 0)
        TOPO_TRY(inflate_bytes(reading, bytes, DEFLATE_BARE, 0, &bytes));
    if (bytes.size < 8)
        return reading_fail(reading, "a DICOM file is truncated before its data set");
    /* Some files are implicit though their syntax says otherwise. */
    *set = (data_set){bytes, has_representation(bytes),
                      syntax[0] ? strcmp(syntax, SYNTAX(".2")) == 0 : BYTES_HAVE(bytes, 0, "\0\x08")};
    return TOPO_OK;
}

static dicom_codec codec_of(const char *syntax) {
    const char *prefix = SYNTAX(".4.");
    const long number = strncmp(syntax, prefix, strlen(prefix)) == 0 ? strtol(syntax + strlen(prefix), NULL, 10) : 0;
    if (number == 50 || number == 51 || number == 53 || number == 55 || number == 57 || number == 70 || number == 80 ||
        number == 81)
        return DICOM_JPEG;
    if (number == 90 || number == 91 || (number >= 201 && number <= 203))
        return DICOM_JPEG_2000;
    return strcmp(syntax, SYNTAX(".5")) == 0 ? DICOM_RLE : DICOM_UNKNOWN_CODEC;
}

/* Takes one of a list of decimal strings. A value that is more than a number reads as NaN. */
static bool next_number(const char **list, double *number) {
    const char *text = *list + strspn(*list, " ");
    const size_t size = strcspn(text, "\\");
    if (size == 0)
        return false;
    char *end;
    *number = strtod(text, &end);
    if (end + strspn(end, " ") != text + size)
        *number = NAN;
    *list = text + size + (text[size] != '\0');
    return true;
}

static bool read_numbers(dcmtk_set *set, dicom_tag tag, double *numbers, int count) {
    const char *list = dcmtk_text(set, tag);
    double found[6];
    for (int i = 0; i < count; i++)
        if (!next_number(&list, &found[i]))
            return false;
    memcpy(numbers, found, (size_t)count * sizeof *found);
    return true;
}

/* Overwrites what a data set, or one item of functional groups, says about a frame. */
static void read_frame(dcmtk_set *set, bool is_grouped, dicom_frame *frame) {
    dcmtk_set *scale = is_grouped ? dcmtk_item(set, DICOM_RESCALE_GROUP, NULL) : set;
    dcmtk_set *measures = is_grouped ? dcmtk_item(set, DICOM_MEASURES_GROUP, NULL) : set;
    read_numbers(is_grouped ? dcmtk_item(set, DICOM_POSITION_GROUP, NULL) : set, DICOM_POSITION, frame->position, 3);
    read_numbers(is_grouped ? dcmtk_item(set, DICOM_ORIENTATION_GROUP, NULL) : set, DICOM_ORIENTATION,
                 frame->orientation, 6);
    read_numbers(measures, DICOM_PIXEL_SPACING, frame->spacing, 2);
    if (read_numbers(measures, DICOM_SLICE_SPACING, &frame->slice_step, 1))
        frame->step_is_thickness = false;
    else if (read_numbers(measures, DICOM_SLICE_THICKNESS, &frame->slice_step, 1))
        frame->step_is_thickness = true;
    read_numbers(scale, DICOM_SLOPE, &frame->scale.slope, 1);
    read_numbers(scale, DICOM_INTERCEPT, &frame->scale.intercept, 1);
    frame->segment = dcmtk_short(dcmtk_item(set, DICOM_SEGMENT_GROUP, NULL), DICOM_SEGMENT, frame->segment);
}

static topo_status read_frames(const reading *reading, dcmtk_set *set, dicom_file *file) {
    file->frames = topo_alloc(reading->job->run, TOPO_HOST, file->frame_count, sizeof *file->frames);
    TOPO_TRY(topo_run_status(reading->job->run));
    dicom_frame shared = {.file = file, .position = {NAN}, .scale = {1, 0}};
    read_numbers(set, DICOM_IMAGER_PIXEL_SPACING, shared.spacing, 2);
    read_frame(set, false, &shared);
    read_frame(dcmtk_item(set, DICOM_SHARED_GROUPS, NULL), true, &shared);
    read_numbers(set, DICOM_DOSE_SCALING, &shared.scale.slope, 1);
    const char *offsets = dcmtk_text(set, DICOM_FRAME_OFFSETS);
    const bool has_offsets = offsets[0] != '\0';
    dcmtk_set *groups = dcmtk_item(set, DICOM_FRAME_GROUPS, NULL);
    double first_offset = 0, normal[3];
    cross3(shared.orientation, shared.orientation + 3, normal);
    for (int64_t i = 0; i < file->frame_count; i++) {
        dicom_frame *frame = &file->frames[i];
        *frame = shared;
        frame->index = i;
        read_frame(groups, true, frame);
        groups = groups ? dcmtk_item(set, DICOM_FRAME_GROUPS, groups) : NULL;
        double offset = 0;
        if (has_offsets && !next_number(&offsets, &offset))
            return reading_fail(reading, "a DICOM file is corrupt: it has fewer frame offsets than frames");
        first_offset = i == 0 ? offset : first_offset;
        for (int k = 0; k < 3; k++)
            frame->position[k] += (offset - first_offset) * normal[k];
        double own_normal[3];
        cross3(frame->orientation, frame->orientation + 3, own_normal);
        frame->has_position =
            isfinite(dot3(frame->position, frame->position)) && fabs(dot3(own_normal, own_normal) - 1) < 0.1;
    }
    return TOPO_OK;
}

static const char *reason_to_refuse(dcmtk_set *set, const dicom_file *file) {
    const dicom_pixels *pixels = &file->pixels;
    const int bits = pixels->bits_allocated;
    const bool is_ybr = strncmp(pixels->photometric, "YBR_FULL", 8) == 0;
    if (strstr(dcmtk_text(set, DICOM_IMAGE_TYPE), "MOSAIC"))
        return "is a Siemens mosaic, with many slices in each image; convert it to NIfTI, as dcm2niix does";
    if (dcmtk_text(set, DICOM_SLIDE_ORIENTATION)[0] && file->frame_count > 1)
        return "is a whole slide in DICOM format, whose frames are tiles; convert it to a tiled TIFF";
    if (file->codec == DICOM_UNKNOWN_CODEC)
        return "is compressed in a format other than RLE, JPEG, JPEG-LS and JPEG 2000; export it uncompressed";
    if (file->codec != DICOM_NATIVE && (int64_t)pixels->rows * pixels->columns * pixels->samples * bits / 8 > INT32_MAX)
        return "has compressed frames of over 2 GiB, a format that is not read; export it uncompressed";
    if (file->codec != DICOM_NATIVE && bits == 1)
        return "has compressed 1-bit samples, a format that is not read; export it uncompressed";
    if ((pixels->samples != 1 && pixels->samples != 3) || strncmp(pixels->photometric, "YBR_PARTIAL", 11) == 0 ||
        (is_ybr && (pixels->samples != 3 || bits > 16 || bits < 8)))
        return "is in a colour format other than grey, palette, RGB and full YBR";
    if (bits != 8 && bits != 16 && bits != 32 && !(file->codec == DICOM_NATIVE && (bits == 1 || bits == 64)))
        return "has a BitsAllocated other than 1, 8, 16, 32 and 64, a format that is not read";
    return NULL;
}

static topo_status read_pixel_tags(const reading *reading, dcmtk_set *set, int element, dicom_file *file) {
    dicom_pixels *pixels = &file->pixels;
    const int bits = element == PIXELS ? dcmtk_short(set, DICOM_BITS_ALLOCATED, 0) : element == FLOAT_PIXELS ? 32 : 64;
    const int stored = element == PIXELS ? dcmtk_short(set, DICOM_BITS_STORED, bits) : bits;
    *pixels = (dicom_pixels){.rows = dcmtk_short(set, DICOM_ROWS, 0),
                             .columns = dcmtk_short(set, DICOM_COLUMNS, 0),
                             .samples = dcmtk_short(set, DICOM_SAMPLES, 1),
                             .bits_allocated = bits,
                             .bits_stored = stored >= 1 && stored <= bits ? stored : bits,
                             .is_signed = dcmtk_short(set, DICOM_IS_SIGNED, 0) != 0 && bits > 1,
                             .planar = dcmtk_short(set, DICOM_PLANAR, 0) != 0};
    const char *photometric = dcmtk_text(set, DICOM_PHOTOMETRIC);
    snprintf(pixels->photometric, sizeof pixels->photometric, "%s", photometric);
    file->type = (sample_type){element != PIXELS ? 'f' : pixels->is_signed ? 'i' : 'u', (bits + 7) / 8};
    double frames = 1;
    read_numbers(set, DICOM_FRAMES, &frames, 1);
    if (!pixels->rows || !pixels->columns || !pixels->samples || !bits || !(frames >= 0 && frames <= MOST_FRAMES))
        return reading_fail(reading,
                            "a DICOM file is corrupt: it lacks its rows, columns or bits, or does not have 1 "
                            "to %d frames",
                            MOST_FRAMES);
    file->frame_count = frames < 1 ? 1 : (int64_t)frames;
    file->has_lut = dcmtk_item(set, DICOM_MODALITY_LUT, NULL) != NULL;
    file->is_segmentation = dcmtk_text(set, DICOM_SEGMENTATION_TYPE)[0] != '\0';
    file->refusal = reason_to_refuse(set, file);
    const int64_t shape[] = {file->frame_count, pixels->rows, pixels->columns, pixels->samples};
    return reading_check_size(reading, 4, shape, (size_t)file->type.size);
}

static bool starts_a_frame(byte_span fragment) {
    return BYTES_HAVE(fragment, 0, "\xff\xd8\xff") || BYTES_HAVE(fragment, 0, "\xff\x4f\xff\x51") ||
           BYTES_HAVE(fragment, 4, "jP  ");
}

/* A frame may be several fragments. Its first is told by its marker, since the table of offsets is optional. */
static topo_status find_fragments(const reading *reading, byte_span items, dicom_file *file) {
    int64_t found = 0;
    bool is_table = true;
    for (; BYTES_HAVE(items, 0, "\xfe\xff\0\xe0"); is_table = false) {
        const size_t size = 8 + bytes_integer(items, 4, 4, false);
        if (size > items.size)
            break;
        if (!is_table && (file->codec == DICOM_RLE || found == 0 ||
                          (file->frame_count > 1 && starts_a_frame(bytes_after(items, 8))))) {
            if (found++ == file->frame_count)
                break;
            file->frames[found - 1].fragments.data = items.data;
        }
        if (!is_table)
            file->frames[found - 1].fragments.size += size;
        items = bytes_after(items, size);
    }
    if (!file->refusal && (found != file->frame_count || !BYTES_HAVE(items, 0, "\xfe\xff\xdd\xe0")))
        return reading_fail(reading,
                            "a DICOM file is truncated or corrupt: its compressed pixel data does not hold "
                            "its %lld frames",
                            (long long)file->frame_count);
    return TOPO_OK;
}

static topo_status find_samples(const reading *reading, byte_span rest, uint64_t length, dicom_file *file) {
    const dicom_pixels *pixels = &file->pixels;
    const bool is_halved = strcmp(pixels->photometric, "YBR_FULL_422") == 0;
    const uint64_t bits = (uint64_t)file->frame_count * (uint64_t)pixels->rows * (uint64_t)pixels->columns *
                          (uint64_t)(is_halved ? 2 : pixels->samples) * (uint64_t)pixels->bits_allocated;
    const uint64_t needed = (bits + 7) / 8 + (file->swaps_bytes ? bits / 8 % 2 : 0);
    if (rest.size < needed || length < needed || length > rest.size + 1)
        return reading_fail(reading, "a DICOM file is truncated: it needs %llu bytes of pixel data, and has %llu",
                            (unsigned long long)(length > needed ? length : needed),
                            (unsigned long long)(length < rest.size ? length : rest.size));
    if (is_halved && (pixels->columns % 2 || length >= needed / 2 * 3))
        return reading_fail(reading, "a DICOM file is corrupt: its pixel data is not YBR_FULL_422, as it says");
    file->pixel_data = (byte_span){rest.data, needed};
    return TOPO_OK;
}

/* `used` bytes were parsed: the whole data set, or up to the end of the pixel data's header. */
static topo_status read_file(const reading *reading, const data_set *data, dcmtk_set *set, size_t used,
                             dicom_file *file) {
    const size_t head = data->is_explicit ? 12 : 8, at = used >= head ? used - head : data->bytes.size;
    const int element = (int)bytes_integer(data->bytes, at + 2, 2, data->big_endian);
    if (bytes_integer(data->bytes, at, 2, data->big_endian) != 0x7fe0 ||
        (element != PIXELS && element != FLOAT_PIXELS && element != DOUBLE_PIXELS)) {
        if (dcmtk_short(set, DICOM_BITS_ALLOCATED, 0) || dcmtk_is_image_class(dcmtk_text(set, DICOM_SOP_CLASS)))
            return reading_fail(reading, "a DICOM image is truncated: it ends before its pixel data");
        return TOPO_OK;
    }
    const uint64_t length = bytes_integer(data->bytes, used - 4, 4, data->big_endian);
    file->codec = length == UNDEFINED_LENGTH ? codec_of(file->syntax) : DICOM_NATIVE;
    copy_uid(file->series, dcmtk_text(set, DICOM_SERIES), DICOM_UID_SIZE);
    copy_uid(file->instance, dcmtk_text(set, DICOM_SOP_INSTANCE), DICOM_UID_SIZE);
    if (!read_numbers(set, DICOM_INSTANCE_NUMBER, &file->instance_number, 1) || isnan(file->instance_number))
        file->instance_number = 0;
    TOPO_TRY(read_pixel_tags(reading, set, element, file));
    file->type.big_endian = data->big_endian && file->type.size > 1;
    file->swaps_bytes = data->big_endian && file->pixels.bits_allocated == 8 && BYTES_HAVE(data->bytes, at + 4, "OW");
    const byte_span rest = bytes_after(data->bytes, used);
    if (file->codec == DICOM_NATIVE && !file->refusal)
        TOPO_TRY(find_samples(reading, rest, length, file));
    if (file->refusal)
        file->frame_count = 1;
    if ((size_t)file->frame_count > 8 * rest.size)
        return reading_fail(reading, "a DICOM file is truncated: it is too short for its frames");
    TOPO_TRY(read_frames(reading, set, file));
    return file->codec == DICOM_NATIVE ? TOPO_OK : find_fragments(reading, rest, file);
}

topo_status dicom_file_parse(const reading *reading, byte_span bytes, dicom_file *file) {
    *file = (dicom_file){0};
    data_set data = {0};
    TOPO_TRY(reading_poll(reading));
    TOPO_TRY(find_data_set(reading, bytes, file->syntax, &data));
    size_t used = 0;
    dcmtk_set *set =
        dcmtk_parse(reading->job->run, data.bytes.data, data.bytes.size, data.is_explicit, data.big_endian, &used);
    if (!set) {
        TOPO_TRY(reading_poll(reading));
        return reading_fail(reading, "a DICOM file is truncated or corrupt before its pixel data");
    }
    const topo_status status = read_file(reading, &data, set, used, file);
    dcmtk_free(set);
    return status;
}
