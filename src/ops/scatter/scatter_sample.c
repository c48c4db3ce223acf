#include "ops/scatter/front.h"
#include "ops/selftest/sample.h"

enum { TARGET, SOURCE, INDEX, MOST_ELEMENTS = 70000 };

static void draw_options(sb_random *random, sb_sample *sample) {
    sb_scatter_reduction reduction = sb_draw_one_in(random, 3)
                                         ? SB_SCATTER_SUM
                                         : (sb_scatter_reduction)sb_random_below(random, SB_SCATTER_MIN + 1);
    sample->integers[SB_SCATTER_REDUCTION] = reduction;
    sample->integers[SB_SCATTER_INCLUDE_TARGET] = !sb_draw_one_in(random, 4);
    sample->integers[SB_SCATTER_POLICY] =
        SB_DRAW(random, SB_INDEX_ERROR, SB_INDEX_ERROR, SB_INDEX_DROP, SB_INDEX_CLIP);
    sample->reals[0] = reduction == SB_SCATTER_SUM && sb_draw_one_in(random, 3) ? -0.3 : 1;
    sb_sample_tensor values = {.fill = sb_draw_value_fill(random)};
    values.dtype = sb_dtype_of(sb_draw_float_type(random));
    if (reduction == SB_SCATTER_PRODUCT && values.fill == SB_FILL_VALUES)
        values.fill = SB_FILL_NEAR_ONE;
    if (reduction == SB_SCATTER_ASSIGN) {
        values.fill = SB_FILL_BITS;
        values.dtype = (sb_dtype){SB_CODE_UINT, (uint8_t)SB_DRAW(random, 8, 16, 32, 64, 128), 1};
    }
    sample->tensors[SOURCE] = sample->tensors[TARGET] = values;
    sample->tensors[TARGET].written = true;
}

/* Lengths on both sides of one chunk, and of a chunk of chunks. */
static int64_t draw_entry_count(sb_random *random, int64_t most) {
    const int64_t chunk = SB_SCATTER_CHUNK;
    int64_t count = sb_draw_size(random, most);
    if (sb_draw_one_in(random, 2))
        count =
            SB_DRAW(random, 0, chunk, chunk + 1, 2 * chunk + 1, chunk * chunk, chunk * chunk + 1, most, most);
    return sb_min(count, most);
}

static sb_sample_tensor draw_index(sb_random *random, const sb_sample *sample, int64_t limit, bool wraps) {
    int64_t beyond = sample->integers[SB_SCATTER_POLICY] == SB_INDEX_ERROR ? 0 : 2;
    sb_sample_tensor index = {.low = (wraps ? -limit : 0) - beyond, .high = limit + beyond};
    index.fill = (sb_fill)SB_DRAW(random, SB_FILL_INDICES, SB_FILL_INDICES, SB_FILL_SKEWED_INDICES);
    index.dtype = sb_dtype_of((sb_type)SB_DRAW(random, SB_INT64, SB_INT64, SB_INT32));
    return index;
}

/* Gives the target and the source one shape but for `dim`, which it returns. */
static int draw_shapes(sb_random *random, sb_sample *sample) {
    draw_options(random, sample);
    sb_sample_tensor *target = &sample->tensors[TARGET], *source = &sample->tensors[SOURCE];
    target->rank = source->rank = (int)SB_DRAW(random, 1, 2, 2, 2, 3, 4);
    int dim = sb_draw_one_in(random, 2) ? 0 : (int)sb_random_below(random, target->rank);
    int64_t room = MOST_ELEMENTS;
    for (int other = target->rank - 1; other >= 0; other--) {
        if (other == dim)
            continue;
        int64_t size = sb_draw_one_in(random, 3) ? SB_DRAW(random, 4, 8, 72) : sb_draw_size(random, 150);
        target->shape[other] = source->shape[other] =
            sb_draw_one_in(random, 40) ? 0 : sb_clamp(size, 1, room / 8);
        room = sb_max(room / sb_max(target->shape[other], 1), 8);
    }
    target->shape[dim] = sb_draw_one_in(random, 4) ? SB_DRAW(random, 1, 2, 3) : sb_draw_size(random, room);
    source->shape[dim] = draw_entry_count(random, room);
    source->broadcast = sb_draw_one_in(random, 8) ? (unsigned)sb_random_below(random, 16) : 0;
    sample->integers[SB_SCATTER_DIM] = dim;
    return dim;
}

void sb_scatter_rows_sample(sb_random *random, sb_sample *sample) {
    int dim = draw_shapes(random, sample);
    sb_sample_tensor index = draw_index(random, sample, sample->tensors[TARGET].shape[dim], false);
    index.rank = 1;
    index.shape[0] = sample->tensors[SOURCE].shape[dim];
    sample->tensors[INDEX] = index;
}

void sb_scatter_elements_sample(sb_random *random, sb_sample *sample) {
    int dim = draw_shapes(random, sample);
    const sb_sample_tensor *source = &sample->tensors[SOURCE];
    sb_sample_tensor index = draw_index(random, sample, sample->tensors[TARGET].shape[dim], false);
    index.rank = source->rank;
    for (int other = 0; other < index.rank; other++)
        index.shape[other] = source->shape[other] - (source->shape[other] > 1 && sb_draw_one_in(random, 6));
    index.broadcast = sb_draw_one_in(random, 2) ? (unsigned)sb_random_below(random, 16) : 0;
    sample->tensors[INDEX] = index;
}

/* One index for `dim`, and perhaps a second for a later dimension. Together they are [count] or [count, 2].
 */
void sb_scatter_put_sample(sb_random *random, sb_sample *sample) {
    int dim = draw_shapes(random, sample);
    const sb_sample_tensor *target = &sample->tensors[TARGET];
    sb_sample_tensor *source = &sample->tensors[SOURCE], *indices = &sample->tensors[INDEX];
    int second = dim + (int)sb_random_below(random, target->rank - dim);
    second = target->shape[second] > 0 ? second : dim;
    int64_t joint[2] = {source->shape[dim], 2};
    int joint_rank = (int)SB_DRAW(random, 1, 1, 2), joint_at = second <= dim + 1 ? dim : 0;
    indices[second] = draw_index(random, sample, target->shape[second], true);
    indices[second].rank = 1;
    indices[second].shape[0] = joint[joint_rank - 1];
    indices[dim] = draw_index(random, sample, target->shape[dim], true);
    indices[dim].rank = joint_rank;
    indices[dim].shape[0] = joint[0];
    indices[dim].shape[1] = second == dim ? joint[1] : 1;

    source->rank = 0;
    for (int other = 0; other < target->rank; other++) {
        for (int i = 0; other == joint_at && i < joint_rank; i++)
            source->shape[source->rank++] = joint[i];
        if (other != dim && other != second)
            source->shape[source->rank++] = sb_draw_one_in(random, 10) ? 1 : target->shape[other];
    }
    source->rank = sb_draw_one_in(random, 12) ? 0 : source->rank;
    sample->integers[SB_SCATTER_DIM] = second + 1;
}
