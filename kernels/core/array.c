#include "topo/array.h"

#include <string.h>

static const struct {
    size_t size;
    const char *name;
    char kind;
} dtypes[] = {
#define DTYPE_ROW(id, type, name, kind) {sizeof(type), name, kind},
    TOPO_FOR_EACH_DTYPE(DTYPE_ROW)};

size_t topo_dtype_size(topo_dtype dtype) {
    return dtypes[dtype].size;
}

const char *topo_dtype_name(topo_dtype dtype) {
    return dtypes[dtype].name;
}

char topo_dtype_kind(topo_dtype dtype) {
    return dtypes[dtype].kind;
}

bool topo_dtype_of(char kind, size_t size, topo_dtype *dtype) {
    for (int i = 0; i < TOPO_DTYPE_COUNT; i++) {
        if (dtypes[i].kind == kind && dtypes[i].size == size) {
            *dtype = (topo_dtype)i;
            return true;
        }
    }
    return false;
}

bool topo_dtype_named(const char *name, topo_dtype *dtype) {
    for (int i = 0; i < TOPO_DTYPE_COUNT; i++)
        if (strcmp(dtypes[i].name, name) == 0)
            return topo_dtype_of(dtypes[i].kind, dtypes[i].size, dtype);
    return false;
}

int64_t topo_shape_count(int ndim, const int64_t *shape) {
    int64_t count = 1;
    for (int axis = 0; axis < ndim; axis++)
        if (shape[axis] < 0 || __builtin_mul_overflow(count, shape[axis], &count))
            return -1;
    return count;
}

int64_t topo_array_count(const topo_array *array) {
    return topo_shape_count(array->ndim, array->shape);
}

size_t topo_array_bytes(const topo_array *array) {
    return (size_t)topo_array_count(array) * topo_dtype_size(array->dtype);
}

topo_grid topo_array_grid(const topo_array *image) {
    const int ndim = image->ndim;
    return (topo_grid){ndim > 2 ? image->shape[ndim - 3] : 1, ndim > 1 ? image->shape[ndim - 2] : 1,
                       ndim > 0 ? image->shape[ndim - 1] : 1};
}

topo_status topo_array_alloc(topo_run *run, topo_space space, topo_dtype dtype, int ndim, const int64_t *shape,
                             topo_array *array) {
    topo_array made = {.dtype = dtype, .space = space, .ndim = ndim};
    for (int axis = 0; axis < ndim; axis++)
        made.shape[axis] = shape[axis];
    made.data = topo_alloc(run, space, topo_array_count(&made), topo_dtype_size(dtype));
    *array = made;
    return topo_run_status(run);
}

topo_array topo_vector(void *data, topo_dtype dtype, topo_space space, int64_t count) {
    return (topo_array){.data = data, .dtype = dtype, .space = space, .ndim = 1, .shape = {count}};
}

topo_status topo_array_to_device(topo_run *run, topo_array *array) {
    if (topo_on_gpu(run) && array->space != TOPO_DEVICE) {
        const void *from = array->data;
        TOPO_TRY(topo_array_alloc(run, TOPO_DEVICE, array->dtype, array->ndim, array->shape, array));
        TOPO_TRY(topo_upload(run, array->data, from, topo_array_bytes(array)));
    }
    array->space = TOPO_DEVICE;
    return topo_run_status(run);
}

topo_status topo_array_start_to_host(topo_run *run, topo_array *array) {
    if (topo_on_gpu(run) && array->space == TOPO_DEVICE) {
        const void *from = array->data;
        TOPO_TRY(topo_array_alloc(run, TOPO_PINNED, array->dtype, array->ndim, array->shape, array));
        TOPO_TRY(topo_start_download(run, array->data, from, topo_array_bytes(array)));
    }
    if (array->space == TOPO_DEVICE)
        array->space = TOPO_HOST;
    return topo_run_status(run);
}

topo_status topo_array_to_host(topo_run *run, topo_array *array) {
    const bool moves = array->space == TOPO_DEVICE;
    topo_array_start_to_host(run, array);
    return moves ? topo_wait(run) : topo_run_status(run);
}
