#include "ops/selftest/sample.h"

void sb_digest_sample(sb_random *random, sb_sample *sample) {
    sb_sample_tensor *tensor = &sample->tensors[0];
    tensor->fill = SB_FILL_BITS;
    tensor->dtype = (sb_dtype){SB_CODE_UINT, (uint8_t)SB_DRAW(random, 8, 16, 32, 32, 64, 128), 1};
    tensor->rank = (int)sb_random_below(random, 5);
    int64_t room = 100000;
    for (int dim = 0; dim < tensor->rank; dim++) {
        tensor->shape[dim] = sb_draw_one_in(random, 30) ? 0 : sb_draw_size(random, room);
        room /= sb_max(tensor->shape[dim], 1);
    }
    tensor->broadcast = (unsigned)SB_DRAW(random, 0, 0, 0, 1, 2);
    sample->tensors[1] = (sb_sample_tensor){.fill = SB_FILL_OUTPUT,
                                            .always_contiguous = true,
                                            .dtype = sb_dtype_of(SB_INT32),
                                            .rank = 1,
                                            .shape = {4}};
}
