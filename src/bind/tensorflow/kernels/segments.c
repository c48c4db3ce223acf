#include <string.h>

#include <samebits/ops/scatter.h>

#include "bind/tensorflow/kernels/kernels.h"

/* Our scatter takes int32 and int64, and UnsortedSegmentSum also int16. */
static sb_status take_ids(sb_tf_call *call, int rank, sb_tensor *ids) {
    SB_TRY(sb_tf_input(call, 1, "segment_ids", rank, ids));
    if (ids->dtype.bits != 16)
        return SB_OK;
    int64_t count = sb_tf_count(ids);
    int32_t *wide = sb_tf_scratch(call, count, sizeof *wide);
    if (!wide)
        return SB_OUT_OF_MEMORY;
    for (int64_t i = 0; i < count; i++)
        wide[i] = ((const int16_t *)ids->data)[i];
    ids->data = wide;
    ids->dtype = sb_dtype_of(SB_INT32);
    return SB_OK;
}

/* No id is too high, and a negative one is dropped. */
static sb_status sum_rows(sb_tf_call *call, sb_tensor data, sb_tensor ids, int64_t segments) {
    sb_tensor leading = sb_reshaped(data, (int)sb_min(data.ndim, ids.ndim), data.shape, NULL), sums;
    if (!sb_tf_same_shape(&leading, &ids))
        return sb_fail(SB_INVALID, "the shape of data, %s, does not begin with that of segment_ids, %s",
                       sb_tf_shape_of(&data).text, sb_tf_shape_of(&ids).text);
    sb_tensor row = sb_reshaped(data, data.ndim - ids.ndim, data.shape + ids.ndim, NULL);
    int64_t *shape = sb_tf_scratch(call, 1 + row.ndim, sizeof *shape);
    if (!shape)
        return SB_OUT_OF_MEMORY;
    shape[0] = segments;
    memcpy(shape + 1, row.shape, (size_t)row.ndim * sizeof *shape);
    SB_TRY(sb_tf_output(call, 0, 1 + row.ndim, shape, &sums));
    sb_tf_fill_with_zeros(&sums);

    const int64_t terms[] = {sb_tf_count(&ids), sb_tf_count(&row)}, results[] = {segments, terms[1]};
    data = sb_reshaped(data, 2, terms, NULL);
    ids = sb_reshaped(ids, 1, terms, NULL);
    sums = sb_reshaped(sums, 2, results, NULL);
    return sb_scatter_rows(&call->context, &sums, &data, &ids, 0, SB_SCATTER_SUM, false, 1, SB_INDEX_DROP);
}

sb_status sb_tf_unsorted_segment_sum(sb_tf_call *call) {
    sb_tensor data, ids, scalar;
    SB_TRY(sb_tf_input(call, 0, "data", SB_TF_ANY_RANK, &data));
    SB_TRY(take_ids(call, SB_TF_ANY_RANK, &ids));
    SB_TRY(sb_tf_input(call, 2, "num_segments", 0, &scalar));
    long long segments = sb_load_index(sb_tf_type(&scalar), scalar.data, 0);
    if (segments < 0)
        return sb_fail(SB_INVALID, "num_segments is %lld, which is negative", segments);
    sb_type type = sb_tf_type(&ids);
    for (int64_t i = 0, count = sb_tf_count(&data) ? sb_tf_count(&ids) : 0; i < count; i++) {
        long long id = sb_load_index(type, ids.data, i);
        if (id >= segments)
            return sb_fail(SB_INVALID, "segment id %lld, at position %lld, is out of range [0, %lld)", id,
                           (long long)i, segments);
    }
    return sum_rows(call, data, ids, segments);
}

sb_status sb_tf_segment_sum(sb_tf_call *call) {
    sb_tensor data, ids;
    SB_TRY(sb_tf_input(call, 0, "data", SB_TF_ANY_RANK, &data));
    SB_TRY(take_ids(call, 1, &ids));
    sb_type type = sb_tf_type(&ids);
    long long highest = -1;
    for (long long i = 0; i < ids.shape[0]; i++) {
        long long id = sb_load_index(type, ids.data, i);
        if (id < 0 || id < highest)
            return sb_fail(SB_INVALID,
                           "segment ids must be sorted and at least 0, but segment_ids[%lld] is %lld", i, id);
        highest = id;
    }
    return sum_rows(call, data, ids, sb_min(highest, SB_MAX_EXTENT) + 1);
}
