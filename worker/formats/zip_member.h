/* Extracting a zip's stored and deflated members with libdeflate, which is twice as fast as libarchive's zlib. */
#ifndef WORKER_FORMATS_ZIP_MEMBER_H
#define WORKER_FORMATS_ZIP_MEMBER_H

#include "worker/formats/archive.h"

/* Gives their data to those of the files that it can read and whose checksums agree. The rest are left as they were. */
topo_status zip_extract_plain_members(const reading *reading, byte_span zip, archive_file *files, int64_t count);

#endif
