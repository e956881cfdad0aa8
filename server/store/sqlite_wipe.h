/* SQLite's secure_delete zeroes a row where it lies. But a row that has been moved between pages can leave a copy in
 * the unused middle of a page, and that copy stays. */
#ifndef SERVER_STORE_SQLITE_WIPE_H
#define SERVER_STORE_SQLITE_WIPE_H

#include <sqlite3.h>

/* From now on, pages reach the database's main file with their unused middles zeroed. */
void sqlite_wipe_unused_bytes(sqlite3 *database);

#endif
