/* The two ops that index one dimension: by rows, and element by element. */
#include "ops/scatter/front.h"

extern sb_op sb_scatter_rows_op, sb_scatter_elements_op;

static void widen_scalar(sb_view *view) {
    if (view->rank == 0)
        view->shape[view->rank++] = 1;
}

static sb_status begin(const sb_context *context, const sb_tensor *target, const sb_tensor *source,
                       const sb_tensor *index, int dim, sb_scatter_options options,
                       sb_scatter_geometry *geometry) {
    SB_TRY(sb_scatter_begin(context, target, source, options, geometry));
    widen_scalar(&geometry->target);
    widen_scalar(&geometry->source);
    SB_TRY(sb_scatter_add_index(index, dim, geometry));
    widen_scalar(&geometry->index[0]);
    if (geometry->source.rank != geometry->target.rank)
        return sb_fail(SB_INVALID, "source has %d dimensions, and target %d", geometry->source.rank,
                       geometry->target.rank);
    for (int other = 0; other < geometry->source.rank; other++)
        geometry->follows[other] = other == dim ? SB_INDEXED : other;
    return SB_OK;
}

sb_status sb_scatter_rows(sb_context *context, const sb_tensor *target, const sb_tensor *source,
                          const sb_tensor *index, int dim, sb_scatter_reduction reduction,
                          bool include_target, double alpha, sb_index_policy policy) {
    sb_scatter_options options = {reduction, include_target, false, alpha, policy};
    sb_scatter_geometry geometry;
    SB_TRY(begin(context, target, source, index, dim, options, &geometry));
    sb_view *rows = &geometry.index[0];
    if (rows->rank > 1)
        return sb_fail(SB_INVALID, "index has %d dimensions, not 1", rows->rank);
    int64_t stride = rows->stride[0];
    for (int other = 0; other < geometry.source.rank; other++) {
        long long size = geometry.source.shape[other];
        long long expected = other == dim ? rows->count : geometry.target.shape[other];
        if (size != expected)
            return sb_fail(SB_INVALID, "source has size %lld in dimension %d, and %s has %lld", size, other,
                           other == dim ? "index" : "target", expected);
        rows->stride[other] = other == dim ? stride : 0;
    }
    return sb_scatter_finish(&sb_scatter_rows_op, context, &geometry, options);
}

sb_status sb_scatter_elements(sb_context *context, const sb_tensor *target, const sb_tensor *source,
                              const sb_tensor *index, int dim, sb_scatter_reduction reduction,
                              bool include_target, double alpha, sb_index_policy policy) {
    sb_scatter_options options = {reduction, include_target, false, alpha, policy};
    sb_scatter_geometry geometry;
    SB_TRY(begin(context, target, source, index, dim, options, &geometry));
    if (geometry.index[0].rank != geometry.target.rank)
        return sb_fail(SB_INVALID, "index has %d dimensions, and target %d", geometry.index[0].rank,
                       geometry.target.rank);
    for (int other = 0; other < geometry.source.rank; other++) {
        long long size = geometry.index[0].shape[other];
        if (size > geometry.source.shape[other] || (other != dim && size > geometry.target.shape[other]))
            return sb_fail(SB_INVALID, "index has size %lld in dimension %d, which is more than %s has", size,
                           other, size > geometry.source.shape[other] ? "source" : "target");
        geometry.source.shape[other] = size;
    }
    return sb_scatter_finish(&sb_scatter_elements_op, context, &geometry, options);
}

static sb_status call_along_dim(__typeof__(sb_scatter_rows) *function, sb_context *context,
                                const sb_arguments *arguments) {
    return function(context, arguments->tensors[0], arguments->tensors[1], arguments->tensors[2],
                    sb_boxed_int(arguments, SB_SCATTER_DIM),
                    (sb_scatter_reduction)sb_boxed_int(arguments, SB_SCATTER_REDUCTION),
                    arguments->integers[SB_SCATTER_INCLUDE_TARGET], arguments->reals[0],
                    (sb_index_policy)sb_boxed_int(arguments, SB_SCATTER_POLICY));
}

static sb_status call_rows(sb_context *context, const sb_arguments *arguments) {
    return call_along_dim(sb_scatter_rows, context, arguments);
}

static sb_status call_elements(sb_context *context, const sb_arguments *arguments) {
    return call_along_dim(sb_scatter_elements, context, arguments);
}

sb_op sb_scatter_rows_op = {
    .name = "scatter_rows",
    .call = call_rows,
    .reference = sb_scatter_reference,
    .simd = SB_ISA_TABLE(sb_scatter_simd),
    .cuda_name = "sb_scatter_cuda",
    .draw_sample = sb_scatter_rows_sample,
    .golden = {{0x81b4f640, 0xdad90c54, 0x58d3ae02, 0xd0a81171}},
};

sb_op sb_scatter_elements_op = {
    .name = "scatter_elements",
    .call = call_elements,
    .reference = sb_scatter_reference,
    .simd = SB_ISA_TABLE(sb_scatter_simd),
    .cuda_name = "sb_scatter_cuda",
    .draw_sample = sb_scatter_elements_sample,
    .golden = {{0x85061c7f, 0x77dcbca3, 0x3a05349f, 0xed933b52}},
};
