#include "worker/formats/zip_member.h"

#include <libdeflate.h>

#include "worker/formats/bytes.h"
#include "worker/formats/inflate.h"

/* Where a member's local header has its fields. A name and extra fields follow it. */
enum { FLAGS_AT = 6, METHOD_AT = 8, CHECKSUM_AT = 14, NAME_SIZE_AT = 26, EXTRA_SIZE_AT = 28, HEADER_SIZE = 30 };
enum { STORED = 0, DEFLATED = 8, CHECKSUM_FOLLOWS_DATA = 8, LONGEST_HEADER = 1024, ALIGNMENT = 64 };

typedef struct {
    byte_span header;  /* empty if the member is left to libarchive */
    int64_t to_offset; /* -1 if it is stored */
} member_plan;

/* libarchive tells where the data starts, but not the method or the checksum. */
static byte_span header_before(byte_span zip, uint64_t start) {
    for (uint64_t size = HEADER_SIZE; size <= start && size <= LONGEST_HEADER; size++) {
        const byte_span header = bytes_after(zip, start - size);
        if (BYTES_HAVE(header, 0, "PK\3\4") && size == HEADER_SIZE + bytes_integer(header, NAME_SIZE_AT, 2, false) +
                                                           bytes_integer(header, EXTRA_SIZE_AT, 2, false))
            return header;
    }
    return bytes_after(zip, zip.size);
}

static void extract(byte_span zip, member_plan plan, unsigned char *block, archive_file *file) {
    byte_span rest = bytes_after(zip, file->start);
    const size_t size = file->bytes.size;
    const unsigned char *data = plan.to_offset < 0 ? rest.data : block + plan.to_offset;
    if (plan.to_offset < 0 ? rest.size < size
                           : inflate_at_once(&rest, DEFLATE_BARE, block + plan.to_offset, size) != (int64_t)size)
        return;
    rest = bytes_after(rest, plan.to_offset < 0 ? size : 0);
    const byte_span checksum = bytes_integer(plan.header, FLAGS_AT, 2, false) & CHECKSUM_FOLLOWS_DATA
                                   ? bytes_after(rest, BYTES_HAVE(rest, 0, "PK\7\x08") ? 4 : 0)
                                   : bytes_after(plan.header, CHECKSUM_AT);
    if (libdeflate_crc32(0, data, size) == bytes_integer(checksum, 0, 4, false))
        file->bytes.data = data;
}

topo_status zip_extract_plain_members(const reading *reading, byte_span zip, archive_file *files, int64_t count) {
    topo_run *run = reading->job->run;
    member_plan *plans = topo_alloc_zeroed(run, TOPO_HOST, count, sizeof *plans);
    TOPO_TRY(topo_run_status(run));
    int64_t total = 0;
    for (int64_t i = 0; i < count; i++) {
        const byte_span header = header_before(zip, files[i].start);
        const uint64_t method = bytes_integer(header, METHOD_AT, 2, false);
        if (method == STORED) {
            plans[i] = (member_plan){header, -1};
        } else if (method == DEFLATED && files[i].bytes.size <= LARGEST_AT_ONCE) {
            plans[i] = (member_plan){header, total};
            total += ((int64_t)files[i].bytes.size + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;
        }
    }
    /* One block gets huge pages. With one for each member, the threads would mostly wait for page faults. */
    unsigned char *block = topo_alloc(run, TOPO_HOST, total, 1);
#pragma omp parallel for num_threads(count > 1 ? topo_threads_for(run, total + (int64_t)zip.size) : 1) schedule(dynamic)
    for (int64_t i = 0; i < count; i++)
        if (plans[i].header.size > 0 && reading_poll(reading) == TOPO_OK)
            extract(zip, plans[i], block, &files[i]);
    topo_free(run, plans);
    return topo_run_status(run);
}
