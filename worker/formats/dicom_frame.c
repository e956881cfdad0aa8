/* From a DICOM frame's stored bytes to its samples. */
#include <stdio.h>
#include <strings.h>

#include "worker/formats/bytes.h"
#include "worker/formats/codecs.h"
#include "worker/formats/dicom_file.h"

#define RLE_HEADER_SIZE 64

static int64_t pixel_count(const dicom_pixels *pixels) {
    return (int64_t)pixels->rows * pixels->columns;
}

static picture_shape shape_of(const dicom_file *file) {
    return (picture_shape){file->pixels.rows, file->pixels.columns, file->pixels.samples, file->type};
}

static void read_native(const dicom_frame *frame, unsigned char *to) {
    const dicom_file *file = frame->file;
    const int64_t count = pixel_count(&file->pixels) * file->pixels.samples, size = file->type.size;
    const unsigned char *data = file->pixel_data.data;
    if (file->pixels.bits_allocated == 1) {
        for (int64_t i = 0, bit = frame->index * count; i < count; i++, bit++)
            to[i] = data[bit / 8] >> bit % 8 & 1;
    } else if (strcmp(file->pixels.photometric, "YBR_FULL_422") == 0) { /* Y, Y, Cb, Cr for each two pixels */
        static const int source[6] = {0, 2, 3, 1, 2, 3};
        for (int64_t i = 0; i < count; i++) {
            const int64_t sample = (frame->index * count + i) / 6 * 4 + source[i % 6];
            dense_convert(file->type, data + (sample ^ file->swaps_bytes) * size, size, 1, to + i * size);
        }
    } else if (file->swaps_bytes) {
        for (int64_t i = 0; i < count; i++)
            to[i] = data[(frame->index * count + i) ^ 1];
    } else {
        dense_convert(file->type, data + frame->index * count * size, size, count, to);
    }
}

/* The start-of-frame segment of a JPEG or JPEG-LS stream, or nothing. */
static byte_span find_frame_header(byte_span stream, bool *is_jfif) {
    for (size_t at = 2; BYTES_HAVE(stream, at, "\xff") && bytes_hold(stream, at, 10);) {
        const int marker = stream.data[at + 1];
        if ((marker >= 0xc0 && marker <= 0xc3) || marker == 0xf7)
            return bytes_after(stream, at);
        *is_jfif |= marker == 0xe0 && BYTES_HAVE(stream, at + 4, "JFIF");
        at += marker == 0xff ? 1 : 2 + bytes_integer(stream, at + 2, 2, true);
    }
    return bytes_after(stream, stream.size);
}

/* Writers that wrap a ready JPEG often mislabel its colours, so where the stream names them it is believed. */
static void take_stream_colours(byte_span header, bool is_jfif, dicom_pixels *pixels) {
    if (pixels->samples != 3 || pixels->bits_allocated > 16 || !bytes_hold(header, 0, 19))
        return;
    const char names[] = {(char)header.data[10], (char)header.data[13], (char)header.data[16], '\0'};
    const bool is_lossy = header.data[1] <= 0xc2;
    if (strcasecmp(names, "RGB") == 0)
        snprintf(pixels->photometric, sizeof pixels->photometric, "RGB");
    else if (is_jfif && is_lossy)
        snprintf(pixels->photometric, sizeof pixels->photometric, "YBR_FULL");
}

/* DCMTK leaves the rest blank where a stream is smaller than the data set says, so its shape is checked first. */
static bool decode_jpeg(const char *syntax, dicom_pixels *pixels, byte_span stream, unsigned char *to) {
    bool is_jfif = false;
    const byte_span header = find_frame_header(stream, &is_jfif);
    if (bytes_integer(header, 5, 2, true) != (uint64_t)pixels->rows ||
        bytes_integer(header, 7, 2, true) != (uint64_t)pixels->columns ||
        bytes_integer(header, 9, 1, true) != (uint64_t)pixels->samples)
        return false;
    take_stream_colours(header, is_jfif, pixels);
    return dcmtk_decode(syntax, pixels, stream.data, stream.size, to);
}

/* DCMTK 3.6.7, as released, reads past the frame if its header says that a segment starts there. */
static bool decode_rle(const char *syntax, dicom_pixels *pixels, byte_span stream, unsigned char *to) {
    bool fits = stream.size >= RLE_HEADER_SIZE;
    for (uint64_t i = 1; i <= bytes_integer(stream, 0, 4, false) && 4 * i < RLE_HEADER_SIZE; i++)
        fits &= bytes_integer(stream, 4 * i, 4, false) < stream.size;
    return fits && dcmtk_decode(syntax, pixels, stream.data, stream.size, to);
}

static topo_status read_compressed(const reading *reading, const dicom_frame *frame, dicom_pixels *pixels,
                                   unsigned char *to) {
    const dicom_file *file = frame->file;
    unsigned char *joined = topo_alloc(reading->job->run, TOPO_HOST, (int64_t)frame->fragments.size, 1);
    TOPO_TRY(topo_run_status(reading->job->run));
    byte_span stream = {joined, 0};
    for (byte_span items = frame->fragments; items.size >= 8;) {
        const size_t size = bytes_integer(items, 4, 4, false);
        if (!bytes_hold(items, 8, size))
            break;
        memcpy(joined + stream.size, items.data + 8, size);
        stream.size += size;
        items = bytes_after(items, 8 + size);
    }
    pixels->planar = false;
    const bool good = file->codec == DICOM_JPEG_2000 ? jpeg2000_decode(reading->job->run, stream, shape_of(file), to)
                      : file->codec == DICOM_JPEG    ? decode_jpeg(file->syntax, pixels, stream, to)
                                                     : decode_rle(file->syntax, pixels, stream, to);
    topo_free(reading->job->run, joined);
    return good ? TOPO_OK : reading_fail(reading, "a DICOM file is truncated or corrupt: a frame does not decode");
}

static topo_status interleave(const reading *reading, int64_t count, sample_type type, unsigned char *samples) {
    unsigned char *planes = topo_alloc(reading->job->run, TOPO_HOST, 3 * count, (size_t)type.size);
    TOPO_TRY(topo_run_status(reading->job->run));
    memcpy(planes, samples, (size_t)(3 * count * type.size));
    dense_copy copy = {{planes, type, 2, {3, count}}, samples, {type.size, 3 * type.size}};
    dense_set_strides(&copy.from, false);
    dense_copy_alone(copy);
    topo_free(reading->job->run, planes);
    return TOPO_OK;
}

#define KEEP_STORED_BITS(word)                                                                                         \
    for (int64_t i = 0; i < count; i++)                                                                                \
    ((word *)samples)[i] = (word)(((((word *)samples)[i] & (word)mask) ^ (word)sign) - (word)sign)

static void drop_unstored_bits(const dicom_pixels *pixels, int64_t count, void *samples) {
    const uint64_t top = (uint64_t)1 << (pixels->bits_stored - 1), mask = 2 * top - 1,
                   sign = pixels->is_signed ? top : 0;
    if (pixels->bits_allocated == 8)
        KEEP_STORED_BITS(uint8_t);
    else if (pixels->bits_allocated == 16)
        KEEP_STORED_BITS(uint16_t);
    else if (pixels->bits_allocated == 32)
        KEEP_STORED_BITS(uint32_t);
    else
        KEEP_STORED_BITS(uint64_t);
}

topo_status dicom_frame_decode(const reading *reading, const dicom_frame *frame, unsigned char *to) {
    const dicom_file *file = frame->file;
    dicom_pixels pixels = file->pixels;
    TOPO_TRY(reading_poll(reading));
    if (frame->is_blank)
        memset(to, 0, (size_t)(pixel_count(&pixels) * pixels.samples * file->type.size));
    else if (file->codec == DICOM_NATIVE)
        read_native(frame, to);
    else
        TOPO_TRY(read_compressed(reading, frame, &pixels, to));
    if (pixels.samples == 3 && pixels.planar && strcmp(pixels.photometric, "YBR_FULL_422") != 0)
        TOPO_TRY(interleave(reading, pixel_count(&pixels), dense_native_type(dense_dtype(file->type)), to));
    if (pixels.bits_stored < pixels.bits_allocated)
        drop_unstored_bits(&pixels, pixel_count(&pixels) * pixels.samples, to);
    if (strncmp(pixels.photometric, "YBR_FULL", 8) == 0)
        ycbcr_to_rgb(shape_of(file), pixels.bits_stored, to);
    return TOPO_OK;
}
