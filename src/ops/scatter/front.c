#include "ops/scatter/front.h"

sb_status sb_scatter_begin(const sb_context *context, const sb_tensor *target, const sb_tensor *source,
                           sb_scatter_options options, sb_scatter_geometry *geometry) {
    geometry->index_count = 0;
    SB_TRY(sb_view_output("target", target, &geometry->target));
    SB_TRY(sb_view_input("source", source, &geometry->source));
    SB_TRY(sb_check_same_dtype("source", &geometry->source, &geometry->target));
    SB_TRY(sb_check_beside("source", &geometry->source, &geometry->target));
    SB_TRY(sb_check_index_policy(context, geometry->target.device, options.policy));
    if ((unsigned)options.reduction > SB_SCATTER_MIN)
        return sb_fail(SB_INVALID, "%d is not a scatter reduction", (int)options.reduction);
    if (options.alpha != 1 && options.reduction != SB_SCATTER_SUM && options.reduction != SB_SCATTER_MEAN)
        return sb_fail(SB_INVALID, "alpha is %g, but only a sum or a mean takes one other than 1",
                       options.alpha);
    return options.reduction == SB_SCATTER_ASSIGN ? SB_OK : sb_check_float("target", &geometry->target);
}

sb_status sb_scatter_add_index(const sb_tensor *index, int dim, sb_scatter_geometry *geometry) {
    if (dim < 0 || dim >= geometry->target.rank)
        return sb_fail(SB_INVALID, "the target has %d dimensions, so dimension %d cannot be indexed",
                       geometry->target.rank, dim);
    sb_view *view = &geometry->index[geometry->index_count];
    SB_TRY(sb_view_input("index", index, view));
    SB_TRY(sb_check_beside("index", view, &geometry->target));
    if (!sb_is_index(view->type))
        return sb_fail(SB_INVALID, "index is not int32 or int64");
    geometry->indexed_dim[geometry->index_count++] = dim;
    return SB_OK;
}

sb_status sb_scatter_finish(sb_op *op, sb_context *context, const sb_scatter_geometry *geometry,
                            sb_scatter_options options) {
    sb_scatter scatter;
    sb_scatter_describe(geometry, options, &scatter);
    return sb_dispatch(op, context, geometry->target.device, &scatter);
}
