/* DCMTK from C: parsing a data set up to its pixels, and decoding one compressed frame. Safe from any thread. */
#ifndef WORKER_FORMATS_DCMTK_SHIM_H
#define WORKER_FORMATS_DCMTK_SHIM_H

#include "topo/run.h"

#ifdef __cplusplus
extern "C" {
#endif

/* X(name, group and element, value representation). They are all of DCMTK's dictionary that is loaded. */
#define FOR_EACH_DICOM_TAG(X)                                                                                          \
    X(IMAGE_TYPE, 0x00080008, CS)                                                                                      \
    X(SOP_CLASS, 0x00080016, UI)                                                                                       \
    X(SOP_INSTANCE, 0x00080018, UI)                                                                                    \
    X(SLICE_THICKNESS, 0x00180050, DS)                                                                                 \
    X(SLICE_SPACING, 0x00180088, DS)                                                                                   \
    X(IMAGER_PIXEL_SPACING, 0x00181164, DS)                                                                            \
    X(SERIES, 0x0020000e, UI)                                                                                          \
    X(INSTANCE_NUMBER, 0x00200013, IS)                                                                                 \
    X(POSITION, 0x00200032, DS)                                                                                        \
    X(ORIENTATION, 0x00200037, DS)                                                                                     \
    X(POSITION_GROUP, 0x00209113, SQ)                                                                                  \
    X(ORIENTATION_GROUP, 0x00209116, SQ)                                                                               \
    X(SAMPLES, 0x00280002, US)                                                                                         \
    X(PHOTOMETRIC, 0x00280004, CS)                                                                                     \
    X(PLANAR, 0x00280006, US)                                                                                          \
    X(FRAMES, 0x00280008, IS)                                                                                          \
    X(ROWS, 0x00280010, US)                                                                                            \
    X(COLUMNS, 0x00280011, US)                                                                                         \
    X(PIXEL_SPACING, 0x00280030, DS)                                                                                   \
    X(BITS_ALLOCATED, 0x00280100, US)                                                                                  \
    X(BITS_STORED, 0x00280101, US)                                                                                     \
    X(HIGH_BIT, 0x00280102, US)                                                                                        \
    X(IS_SIGNED, 0x00280103, US)                                                                                       \
    X(INTERCEPT, 0x00281052, DS)                                                                                       \
    X(SLOPE, 0x00281053, DS)                                                                                           \
    X(MODALITY_LUT, 0x00283000, SQ)                                                                                    \
    X(MEASURES_GROUP, 0x00289110, SQ)                                                                                  \
    X(RESCALE_GROUP, 0x00289145, SQ)                                                                                   \
    X(SLIDE_ORIENTATION, 0x00480102, DS)                                                                               \
    X(SEGMENTATION_TYPE, 0x00620001, CS)                                                                               \
    X(SEGMENT_GROUP, 0x0062000a, SQ)                                                                                   \
    X(SEGMENT, 0x0062000b, US)                                                                                         \
    X(FRAME_OFFSETS, 0x3004000c, DS)                                                                                   \
    X(DOSE_SCALING, 0x3004000e, DS)                                                                                    \
    X(SHARED_GROUPS, 0x52009229, SQ)                                                                                   \
    X(FRAME_GROUPS, 0x52009230, SQ)

typedef enum {
#define DICOM_TAG_ENUMERATOR(name, tag, representation) DICOM_##name = (tag),
    FOR_EACH_DICOM_TAG(DICOM_TAG_ENUMERATOR)
#undef DICOM_TAG_ENUMERATOR
} dicom_tag;

/* A data set, or an item of a sequence in one. */
typedef struct dcmtk_set dcmtk_set;

/* Parses up to the pixel data's tag and length, or to the end; `used` counts the bytes. NULL if they are damaged.
 * They must outlive the set. */
dcmtk_set *dcmtk_parse(const topo_run *run, const unsigned char *bytes, size_t size, bool is_explicit, bool big_endian,
                       size_t *used);
void dcmtk_free(dcmtk_set *set);

/* These take a NULL set as an empty one. A text is "" if it is absent, and has a backslash between its values. */
const char *dcmtk_text(dcmtk_set *set, dicom_tag tag);
int dcmtk_short(dcmtk_set *set, dicom_tag tag, int otherwise);

/* The item of a sequence that follows `previous`, or with NULL the first. NULL after the last. */
dcmtk_set *dcmtk_item(dcmtk_set *set, dicom_tag tag, dcmtk_set *previous);

bool dcmtk_is_image_class(const char *sop_class);

typedef struct {
    int rows, columns, samples, bits_allocated, bits_stored;
    bool is_signed, planar;
    char photometric[20];
} dicom_pixels;

/* Decodes RLE, JPEG or JPEG-LS to little-endian samples of `bits_allocated`, without converting colours. It sets
 * `planar` to how they came. False if the frame is damaged, even where DCMTK would fill in the rest. */
bool dcmtk_decode(const char *syntax, dicom_pixels *pixels, const unsigned char *frame, size_t size, void *to);

#ifdef __cplusplus
}
#endif
#endif
