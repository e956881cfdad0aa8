/* A column of a table that a job has stored, and so in native types. */
#ifndef WORKER_PLOTS_COLUMN_H
#define WORKER_PLOTS_COLUMN_H

#include <string.h>

#include "worker/formats/npy.h"

typedef struct {
    const unsigned char *data; /* NULL if the table has no such column */
    int64_t stride;
    topo_dtype dtype;
    int index;
} stored_column;

static inline stored_column column_named(const npy_file *table, const char *name) {
    for (int i = 0; i < table->field_count; i++)
        if (strcmp(table->fields[i].name, name) == 0)
            return (stored_column){table->array.data + table->fields[i].offset, table->array.stride[0],
                                   dense_dtype(table->fields[i].type), i};
    return (stored_column){0};
}

/* Rows are packed, so a cell may have any alignment. */
static inline double column_at(stored_column column, int64_t row) {
    switch (column.dtype) {
#define READ_CELL(id, native, name, kind)                                                                              \
    case id: {                                                                                                         \
        native cell;                                                                                                   \
        memcpy(&cell, column.data + row * column.stride, sizeof cell);                                                 \
        return (double)cell;                                                                                           \
    }
        TOPO_FOR_EACH_DTYPE(READ_CELL)
#undef READ_CELL
    }
    return 0;
}

#endif
