/* Dense arrays in C order, on the host or on the device. */
#ifndef TOPO_ARRAY_H
#define TOPO_ARRAY_H

#include "topo/run.h"

#ifdef __cplusplus
extern "C" {
#endif

/* X(enumerator, C type, NumPy's name, NumPy's kind) */
#define TOPO_FOR_EACH_DTYPE(X)                                                                                         \
    X(TOPO_U8, uint8_t, "uint8", 'u')                                                                                  \
    X(TOPO_I8, int8_t, "int8", 'i')                                                                                    \
    X(TOPO_U16, uint16_t, "uint16", 'u')                                                                               \
    X(TOPO_I16, int16_t, "int16", 'i')                                                                                 \
    X(TOPO_U32, uint32_t, "uint32", 'u')                                                                               \
    X(TOPO_I32, int32_t, "int32", 'i')                                                                                 \
    X(TOPO_U64, uint64_t, "uint64", 'u')                                                                               \
    X(TOPO_I64, int64_t, "int64", 'i')                                                                                 \
    X(TOPO_F32, float, "float32", 'f')                                                                                 \
    X(TOPO_F64, double, "float64", 'f')

typedef enum {
#define TOPO_DTYPE_ENUMERATOR(id, type, name, kind) id,
    TOPO_FOR_EACH_DTYPE(TOPO_DTYPE_ENUMERATOR)
#undef TOPO_DTYPE_ENUMERATOR
} topo_dtype;

#define TOPO_DTYPE_COUNT (TOPO_F64 + 1)
#define TOPO_MAX_AXES 6

typedef struct {
    void *data;
    topo_dtype dtype;
    topo_space space;
    int ndim;
    int64_t shape[TOPO_MAX_AXES];
} topo_array;

/* An image's extent; nz is 1 in 2D. */
typedef struct {
    int64_t nz, ny, nx;
} topo_grid;

size_t topo_dtype_size(topo_dtype dtype);
const char *topo_dtype_name(topo_dtype dtype);
char topo_dtype_kind(topo_dtype dtype);
bool topo_dtype_of(char kind, size_t size, topo_dtype *dtype);
bool topo_dtype_named(const char *name, topo_dtype *dtype);

/* The product of `shape`, or -1 if it overflows. */
int64_t topo_shape_count(int ndim, const int64_t *shape);
int64_t topo_array_count(const topo_array *array);
size_t topo_array_bytes(const topo_array *array);
topo_grid topo_array_grid(const topo_array *image);

topo_status topo_array_alloc(topo_run *run, topo_space space, topo_dtype dtype, int ndim, const int64_t *shape,
                             topo_array *array);

/* Describes `count` items that the caller already has. */
topo_array topo_vector(void *data, topo_dtype dtype, topo_space space, int64_t count);

/* Make the array's data reachable from the device, or from the host, copying only if it is not. The old block stays
 * allocated. */
topo_status topo_array_to_device(topo_run *run, topo_array *array);
topo_status topo_array_to_host(topo_run *run, topo_array *array);

/* Leaves topo_wait to the caller, so that several arrays share one. */
topo_status topo_array_start_to_host(topo_run *run, topo_array *array);

#ifdef __cplusplus
}
#endif
#endif
