#include <math.h>

#include "ops/selftest/sample.h"

/* A few values, both zeros among them, and NaNs at the odds in details[0]. */
static double tied_value(const sb_sample_tensor *tensor, int64_t position, sb_bits128 random) {
    (void)position;
    if (tensor->details[0] > 0 && random.word[1] % tensor->details[0] == 0)
        return NAN;
    return (double)(random.word[0] % tensor->details[1]) * (random.word[2] % 2 ? 1 : -1);
}

void sb_median_sample(sb_random *random, sb_sample *sample) {
    sb_sample_tensor input = {.rank = (int)SB_DRAW(random, 1, 2, 2, 3, 4), .value = tied_value};
    input.fill = (sb_fill)SB_DRAW(random, SB_FILL_BITS, SB_FILL_CUSTOM, SB_FILL_CUSTOM);
    input.details[1] = SB_DRAW(random, 1, 2, 100);
    if (sb_draw_one_in(random, 3)) {
        input.dtype = (sb_dtype){(uint8_t)SB_DRAW(random, SB_CODE_INT, SB_CODE_UINT), 8, 1};
        input.dtype.bits = (uint8_t)SB_DRAW(random, 8, 16, 32, 64);
    } else {
        input.dtype = sb_dtype_of(sb_draw_float_type(random));
        input.details[0] = SB_DRAW(random, 0, 0, 0, 1, 2, 50);
        if (sb_draw_one_in(random, 3))
            input.fill = (sb_fill)SB_DRAW(random, SB_FILL_SPECIALS, SB_FILL_NEAR_ONE, SB_FILL_TINY);
    }
    int dim = (int)sb_random_below(random, input.rank);
    int64_t room = SB_DRAW(random, 1500, 1500, 3000, 9000);
    input.shape[dim] = sb_draw_one_in(random, 4) ? room : sb_draw_size(random, room);
    room /= input.shape[dim];
    sb_sample_tensor output = {.fill = SB_FILL_OUTPUT, .dtype = input.dtype, .rank = input.rank - 1};
    for (int own = 0; own < output.rank; own++) {
        output.shape[own] = sb_draw_one_in(random, 40) ? 0 : sb_draw_size(random, room);
        input.shape[own + (own >= dim)] = output.shape[own];
        room /= sb_max(output.shape[own], 1);
    }
    input.broadcast = sb_draw_one_in(random, 10) ? (unsigned)sb_random_below(random, 16) : 0;
    sample->tensors[0] = input;
    sample->tensors[1] = sample->tensors[2] = output;
    sample->tensors[2].dtype = sb_dtype_of(SB_INT64);
    sample->integers[0] = dim;
    sample->integers[1] = sb_draw_one_in(random, 2);
}
