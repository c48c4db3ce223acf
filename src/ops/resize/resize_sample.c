#include "ops/resize/problem.h"
#include "ops/selftest/sample.h"

void sb_resize_backward_sample(sb_random *random, sb_sample *sample) {
    sb_sample_tensor output = {.fill = sb_draw_value_fill(random)};
    output.dtype = sb_dtype_of(sb_draw_float_type(random));
    output.rank = (int)SB_DRAW(random, 3, 4, 4, 4, 5);
    output.shape[SB_BATCH] = sb_draw_one_in(random, 30) ? 0 : sb_draw_size(random, 3);
    output.shape[SB_CHANNEL] =
        sb_draw_one_in(random, 3) ? SB_DRAW(random, 8, 16, 72) : sb_draw_size(random, 80);
    sb_sample_tensor input = output;
    input.fill = SB_FILL_OUTPUT;
    output.broadcast = sb_draw_one_in(random, 12) ? (unsigned)sb_random_below(random, 32) : 0;

    int64_t mode = sample->integers[0] = sb_random_below(random, SB_RESIZE_CUBIC_ANTIALIAS + 1);
    sample->integers[1] = mode > SB_RESIZE_NEAREST_EXACT && sb_draw_one_in(random, 3);
    int64_t room = 60000 / (output.shape[SB_CHANNEL] * sb_max(output.shape[SB_BATCH], 1));
    for (int dim = output.rank - 1; dim >= SB_DEPTH; dim--) {
        int64_t most = sb_min(room, 1500), inputs = sb_draw_size(random, most);
        int64_t outputs = sb_draw_size(random, most),
                sixteenths = SB_DRAW(random, 5, 8, 16, 17, 27, 32, 32, 128);
        if (sb_draw_one_in(random, 2)) {
            inputs = sb_clamp(inputs, 1, most * 16 / sixteenths);
            outputs = sb_max(inputs * sixteenths / 16, 1);
            sample->reals[dim - SB_DEPTH] = (double)sixteenths / 16;
        }
        input.shape[dim] = inputs;
        output.shape[dim] = outputs;
        room = sb_max(room / sb_max(inputs, outputs), 2);
    }
    sample->tensors[0] = output;
    sample->tensors[1] = input;
}
