/* One DICOM file: its frames, where each lies, and nothing about the patient. */
#ifndef WORKER_FORMATS_DICOM_FILE_H
#define WORKER_FORMATS_DICOM_FILE_H

#include "worker/formats/dcmtk_shim.h"
#include "worker/formats/rescale.h"

#define DICOM_UID_SIZE 72

typedef enum { DICOM_NATIVE, DICOM_RLE, DICOM_JPEG, DICOM_JPEG_2000, DICOM_UNKNOWN_CODEC } dicom_codec;

typedef struct dicom_file dicom_file;

typedef struct {
    const dicom_file *file;
    int64_t index;       /* in the file */
    byte_span fragments; /* if it is compressed: its items, with their headers */
    bool has_position;
    double position[3];
    double orientation[6];  /* along a row, then down a column */
    double spacing[2];      /* y, x; 0 if unstated */
    double slice_step;      /* as stated, or 0 */
    bool step_is_thickness; /* no spacing is stated, and slices may lie further apart than they are thick */
    int segment;            /* of a segmentation that has frames for each; else 0 */
    bool is_blank;          /* a slice that a segmentation leaves out */
    rescale scale;
    double height; /* along the series' normal */
} dicom_frame;

struct dicom_file {
    char series[DICOM_UID_SIZE], instance[DICOM_UID_SIZE], syntax[DICOM_UID_SIZE];
    double instance_number;
    dicom_pixels pixels;
    dicom_codec codec;
    sample_type type; /* as stored */
    bool swaps_bytes; /* 8-bit samples in big-endian words */
    bool is_segmentation;
    bool has_lut;         /* in place of a slope */
    const char *refusal;  /* why its series cannot be read, or NULL */
    byte_span pixel_data; /* if it is native */
    dicom_frame *frames;
    int64_t frame_count; /* 0 without pixel data */
};

bool dicom_recognises(byte_span bytes);

/* Safe from any thread. */
topo_status dicom_file_parse(const reading *reading, byte_span bytes, dicom_file *file);

/* Writes native samples, with colours interleaved and as RGB. Safe from any thread. */
topo_status dicom_frame_decode(const reading *reading, const dicom_frame *frame, unsigned char *to);

#endif
