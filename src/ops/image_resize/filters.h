/* ScaleAndTranslate's filters, in float64 and with no libm. */
#ifndef SB_OPS_IMAGE_RESIZE_FILTERS_H
#define SB_OPS_IMAGE_RESIZE_FILTERS_H

#include "numerics/exp_log.h"
#include "numerics/gather/footprint.h"
#include "ops/image_resize/problem.h"

/* As TensorFlow has them: the box's reaches further than its weights do. */
SB_INLINE double sb_filter_radius(sb_image_filter filter) {
    switch (filter) {
    case SB_FILTER_LANCZOS5:
        return 5;
    case SB_FILTER_LANCZOS3:
        return 3;
    case SB_FILTER_KEYS_CUBIC:
    case SB_FILTER_MITCHELL_CUBIC:
        return 2;
    case SB_FILTER_GAUSSIAN:
        return 1.5;
    default:
        return 1;
    }
}

/* sin(pi x) / (pi x) for a small positive x, by Taylor's series around the nearest whole number. */
SB_INLINE double sb_sinc(double x) {
    const double pi = 0x1.921fb54442d18p1;
    int whole = (int)(x + 0.5);
    double rest = x - whole, square = (pi * rest) * (pi * rest), series = 1;
    SB_UNROLL
    for (int k = 20; k > 0; k -= 2)
        series = 1 - square * series * (1.0 / (k * (k + 1)));
    return (whole % 2 ? -rest : rest) * series / x;
}

/* `x` is a distance. */
SB_INLINE double sb_filter_weight(sb_image_filter filter, double x) {
    double radius = sb_filter_radius(filter);
    if (x >= radius)
        return 0;
    switch (filter) {
    case SB_FILTER_GAUSSIAN:
        return sb_exp_double(-2 * x * x);
    case SB_FILTER_BOX:
        return x < 0.5 ? 1 : x == 0.5 ? 0.5 : 0;
    case SB_FILTER_TRIANGLE:
        return 1 - x;
    case SB_FILTER_KEYS_CUBIC:
        return sb_keys_cubic(-0.5, x);
    case SB_FILTER_MITCHELL_CUBIC:
        return (x < 1 ? (21 * x - 36) * x * x + 16 : (8 - 7 * x) * (x - 2) * (x - 2)) / 18;
    default:
        return x <= 1e-3 ? 1 : sb_sinc(x) * sb_sinc(x / radius);
    }
}

#endif
