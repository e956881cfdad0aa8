#include <math.h>

#include "worker/formats/codecs.h"

void ycbcr_to_rgb(picture_shape shape, int bits, void *samples) {
    const double half = ldexp(1, bits - 1);
    const bool wide = shape.type.size == 2;
    for (int64_t at = 0; at < 3 * shape.rows * shape.columns; at += 3) {
        double stored[3];
        for (int i = 0; i < 3; i++)
            stored[i] = wide ? ((uint16_t *)samples)[at + i] : ((uint8_t *)samples)[at + i];
        const double red = stored[0] + 1.402 * (stored[2] - half), blue = stored[0] + 1.772 * (stored[1] - half);
        const double colours[3] = {red, (stored[0] - 0.299 * red - 0.114 * blue) / 0.587, blue};
        for (int i = 0; i < 3; i++) {
            const double value = colours[i] < 0 ? 0 : colours[i] > 2 * half - 1 ? 2 * half - 1 : colours[i] + 0.5;
            if (wide)
                ((uint16_t *)samples)[at + i] = (uint16_t)value;
            else
                ((uint8_t *)samples)[at + i] = (uint8_t)value;
        }
    }
}
