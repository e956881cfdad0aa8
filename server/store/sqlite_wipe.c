/* The layout is that of "B-tree Pages" in SQLite's description of its file format. */
#include "server/store/sqlite_wipe.h"

#include <stdbool.h>
#include <string.h>

#define LARGEST_PAGE 32768
/* Other pages begin with a page number. In a file of fewer pages than this, its first byte is no b-tree page's type. */
#define MOST_PAGES (1 << 24)

enum { INDEX_INTERIOR = 2, INDEX_LEAF = 10, TABLE_LEAF = 13 };

static const sqlite3_io_methods *plain;

static int two_bytes(const unsigned char *at) {
    return at[0] << 8 | at[1];
}

static int write_wiped(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset) {
    const unsigned char *page = bytes;
    sqlite3_int64 file_size;
    const bool has_rows = page[0] == INDEX_INTERIOR || page[0] == INDEX_LEAF || page[0] == TABLE_LEAF;
    if (!has_rows || size < 512 || size > LARGEST_PAGE || plain->xFileSize(file, &file_size) != SQLITE_OK ||
        file_size / size >= MOST_PAGES)
        return plain->xWrite(file, bytes, size, offset);
    const int pointers_end = (page[0] == INDEX_INTERIOR ? 12 : 8) + 2 * two_bytes(page + 3);
    const int rows_start = two_bytes(page + 5);
    unsigned char wiped[LARGEST_PAGE];
    memcpy(wiped, page, (size_t)size);
    if (pointers_end < rows_start && rows_start <= size)
        memset(wiped + pointers_end, 0, (size_t)(rows_start - pointers_end));
    return plain->xWrite(file, wiped, size, offset);
}

void sqlite_wipe_unused_bytes(sqlite3 *database) {
    static sqlite3_io_methods wiping;
    sqlite3_file *file = NULL;
    if (sqlite3_file_control(database, "main", SQLITE_FCNTL_FILE_POINTER, &file) != SQLITE_OK || !file->pMethods)
        return; /* it is in memory */
    plain = file->pMethods;
    wiping = *plain;
    wiping.xWrite = write_wiped;
    file->pMethods = &wiping;
}
