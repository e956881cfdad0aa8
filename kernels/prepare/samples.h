/* Moving single samples whose type is known only at run time. */
#ifndef TOPO_PREPARE_SAMPLES_H
#define TOPO_PREPARE_SAMPLES_H

#include <math.h>

#include "core/item_steps.h"
#include "topo/prepare.h"

TOPO_HD double load_float(const void *data, topo_dtype dtype, int64_t index) {
    return dtype == TOPO_F32 ? ((const float *)data)[index] : ((const double *)data)[index];
}

TOPO_HD void store_float(void *data, topo_dtype dtype, int64_t index, double value) {
    if (dtype == TOPO_F32)
        ((float *)data)[index] = (float)value;
    else
        ((double *)data)[index] = value;
}

TOPO_HD double finite_or_zero(double value) {
    return isfinite(value) ? value : 0;
}

/* A negative `from_index` gives 0. */
TOPO_HD void copy_sample(void *to, int64_t to_index, const void *from, int64_t from_index, topo_dtype dtype) {
    switch (dtype) {
#define COPY_SAMPLE(id, type, name, kind)                                                                              \
    case id:                                                                                                           \
        ((type *)to)[to_index] = from_index < 0 ? 0 : ((const type *)from)[from_index];                                \
        break;
        TOPO_FOR_EACH_DTYPE(COPY_SAMPLE)
#undef COPY_SAMPLE
    }
}

#endif
