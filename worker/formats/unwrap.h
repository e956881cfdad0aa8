/* Taking off gzip, zip and tar, up to three layers deep. Members stay in memory, and their names are never shown. */
#ifndef WORKER_FORMATS_UNWRAP_H
#define WORKER_FORMATS_UNWRAP_H

#include "worker/formats/reader.h"

typedef struct {
    const char *name; /* its path, less ".gz" if it was gzipped; "" for an input that is no archive */
    byte_span bytes;  /* these belong to the run, or are part of the input */
    byte_span gzip;   /* the stream that `bytes` came from, if any */
    bool from_npz;    /* the array that `series` chose */
    bool is_part;     /* another member names it as its data */
} archive_member;

/* Without folders, links, dot files, __MACOSX and DICOMDIR. Sorted by name, with digits compared as numbers. */
struct archive_listing {
    archive_member *members;
    int64_t count;
    archive_member **by_base_name; /* the same, if there are several, sorted without folders and letter case */
};

/* Whether the bytes are gzip, zip (npz too) or tar. */
bool is_wrapped(byte_span bytes);

/* Bytes that are not wrapped give one member: themselves. */
topo_status unwrap_all(const reading *reading, archive_listing *listing);

/* For tables and raw bytes: the input's only file. None or several are a 422. */
topo_status unwrap_one(const reading *reading, archive_member *member);

/* The member that the file being read calls `name`, which becomes a part; or NULL. No other file is ever opened. */
const archive_member *archive_find(const reading *reading, const char *name);

/* The same, with a 422 if there is none. */
topo_status archive_need(const reading *reading, const char *name, const archive_member **member);

bool name_ends_with(const char *name, const char *suffix);

#endif
