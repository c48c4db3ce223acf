#include <samebits/context.h>

#include "numerics/formats.h"
#include "ops/selftest/sample.h"

/* Wider apart than a bin's words reach, so that some are truncated. */
static double far_apart_weight(const sb_sample_tensor *tensor, int64_t position, sb_bits128 random) {
    (void)tensor, (void)position;
    uint64_t exponent = 1023 + 10 - random.word[2] % 110;
    return sb_double_from_bits(((uint64_t)random.word[0] << 32 | random.word[1]) & ~(0x7ffull << 52)) *
           0x1p1022 * sb_double_from_bits(exponent << 52);
}

void sb_bincount_sample(sb_random *random, sb_sample *sample) {
    sb_index_policy policy = (sb_index_policy)SB_DRAW(random, SB_INDEX_ERROR, SB_INDEX_DROP, SB_INDEX_CLIP);
    int64_t beyond = policy == SB_INDEX_ERROR ? 0 : 2;
    /* The most are more than a GPU keeps in shared memory. */
    int64_t bins =
        sb_draw_one_in(random, 10) ? SB_DRAW(random, beyond ? 0 : 1, 12000) : sb_draw_size(random, 300);
    sb_sample_tensor index = {.rank = 1, .low = -beyond, .high = bins + beyond};
    index.shape[0] = sb_draw_one_in(random, 6) ? SB_DRAW(random, 0, 34000) : sb_draw_size(random, 6000);
    index.fill = (sb_fill)SB_DRAW(random, SB_FILL_INDICES, SB_FILL_SKEWED_INDICES);
    index.dtype = sb_dtype_of((sb_type)SB_DRAW(random, SB_INT64, SB_INT32));
    sb_sample_tensor weights = {.rank = 1, .shape = {index.shape[0]}, .value = far_apart_weight};
    weights.fill = (sb_fill)SB_DRAW(random, SB_FILL_VALUES, SB_FILL_POSITIVE, SB_FILL_TINY, SB_FILL_SPECIALS,
                                    SB_FILL_BITS, SB_FILL_CUSTOM);
    weights.dtype = sb_dtype_of(sb_draw_float_type(random));
    weights.broadcast = sb_draw_one_in(random, 8);
    sample->tensors[0] = index;
    sample->tensors[1] = weights;
    sample->tensors[2] =
        (sb_sample_tensor){.fill = SB_FILL_OUTPUT, .dtype = weights.dtype, .rank = 1, .shape = {bins}};
    sample->integers[0] = policy;
}
