#include <string.h>

#include "ops/selftest/sample.h"

/* Many of these lie on a bin's edge, or a rounding away from it. */
static double tenths(const sb_sample_tensor *tensor, int64_t position, sb_bits128 random) {
    (void)tensor, (void)position;
    return (double)(random.word[0] % 101) / 10 - 5;
}

void sb_histogram_sample(sb_random *random, sb_sample *sample) {
    static const double ranges[][2] = {
        {-4, 4},         {-3, 3}, {0.1, 0.7}, {-5, 5}, {0.5, 0.5}, {-3e38, 3e38}, {-0x1p-125, 0x1p-125},
        {0x1p60, 0x1p60}};
    sb_sample_tensor input = {.rank = (int)sb_random_below(random, 4), .value = tenths};
    input.fill = (sb_fill)SB_DRAW(random, SB_FILL_CUSTOM, SB_FILL_CUSTOM, SB_FILL_SPECIALS, SB_FILL_TINY,
                                  SB_FILL_BITS);
    input.dtype = sb_dtype_of(sb_draw_float_type(random));
    int64_t room = SB_DRAW(random, 3000, 3000, 6000, 36000);
    for (int dim = 0; dim < input.rank; dim++) {
        input.shape[dim] = dim + 1 == input.rank ? room : sb_draw_size(random, room);
        room /= input.shape[dim];
    }
    input.shape[0] *= !sb_draw_one_in(random, 20);
    sample->tensors[0] = input;
    /* The most are more than a GPU keeps in shared memory. */
    int64_t bins = sb_draw_one_in(random, 14) ? 30000 : SB_DRAW(random, 1, 3, 6, 60, 80, 100, 100, 1000);
    sample->tensors[1] = (sb_sample_tensor){
        .fill = SB_FILL_OUTPUT, .dtype = sb_dtype_of(SB_INT64), .rank = 1, .shape = {bins}};
    memcpy(sample->reals, ranges[sb_random_below(random, SB_COUNT_OF(ranges))], sizeof *ranges);
}
