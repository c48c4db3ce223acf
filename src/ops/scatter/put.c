/* The op that indexes several dimensions, by NumPy's rules. */
#include "ops/scatter/front.h"

extern sb_op sb_scatter_put_op;

typedef struct {
    int rank;
    int64_t size[SB_MAX_RANK];
} shape;

static sb_status broadcast_indices(const sb_scatter_geometry *geometry, shape *joint) {
    joint->rank = 0;
    for (int i = 0; i < geometry->index_count; i++)
        joint->rank = (int)sb_max(joint->rank, geometry->index[i].rank);
    for (int dim = 0; dim < joint->rank; dim++) {
        joint->size[dim] = 1;
        for (const sb_view *index = geometry->index; index < geometry->index + geometry->index_count;
             index++) {
            int own = dim - (joint->rank - index->rank);
            if (own < 0 || index->shape[own] == 1)
                continue;
            if (joint->size[dim] != 1 && joint->size[dim] != index->shape[own])
                return sb_fail(SB_INVALID, "indices of sizes %lld and %lld cannot be broadcast together",
                               (long long)joint->size[dim], (long long)index->shape[own]);
            joint->size[dim] = index->shape[own];
        }
    }
    return SB_OK;
}

/* Gives a view the shape `whole`, with its own dimensions ending before dimension `end`. */
static void stretch(sb_view *view, const shape *whole, int end) {
    sb_view own = *view;
    view->rank = whole->rank;
    for (int dim = 0; dim < whole->rank; dim++) {
        int from = dim - (end - own.rank);
        view->shape[dim] = whole->size[dim];
        view->stride[dim] = from >= 0 && from < own.rank ? own.stride[from] : 0;
    }
}

static sb_status check_source(const sb_view *source, const shape *selected) {
    if (source->rank > selected->rank)
        return sb_fail(SB_INVALID, "source has %d dimensions, but the indices select %d", source->rank,
                       selected->rank);
    for (int dim = 0; dim < source->rank; dim++) {
        long long size = source->shape[dim], wanted = selected->size[dim + selected->rank - source->rank];
        if (size != 1 && size != wanted)
            return sb_fail(SB_INVALID, "source has size %lld in dimension %d, but the indices select %lld",
                           size, dim, wanted);
    }
    int64_t count = 1;
    for (int dim = 0; dim < selected->rank; dim++)
        if (__builtin_mul_overflow(count, sb_max(selected->size[dim], 1), &count) || count > SB_MAX_EXTENT)
            return sb_fail(SB_INVALID, "the indices select too many elements to count");
    return SB_OK;
}

/* The indices' joint dimensions stand where the indexed ones did if those are neighbours, and else first. */
static sb_status arrange(sb_scatter_geometry *geometry) {
    shape joint, selected = {0};
    SB_TRY(broadcast_indices(geometry, &joint));
    int count = geometry->index_count, first = geometry->indexed_dim[0];
    int joint_at = geometry->indexed_dim[count - 1] - first + 1 == count ? first : 0;
    if (geometry->target.rank - count + joint.rank > SB_MAX_RANK)
        return sb_fail(SB_UNSUPPORTED, "the indices select more than %d dimensions", SB_MAX_RANK);
    for (int dim = 0, indices_passed = 0; dim < geometry->target.rank; dim++) {
        for (int i = 0; dim == joint_at && i < joint.rank; i++) {
            geometry->follows[selected.rank] = SB_INDEXED;
            selected.size[selected.rank++] = joint.size[i];
        }
        if (indices_passed < count && geometry->indexed_dim[indices_passed] == dim) {
            indices_passed++;
        } else {
            geometry->follows[selected.rank] = dim;
            selected.size[selected.rank++] = geometry->target.shape[dim];
        }
    }
    SB_TRY(check_source(&geometry->source, &selected));
    stretch(&geometry->source, &selected, selected.rank);
    for (int i = 0; i < count; i++)
        stretch(&geometry->index[i], &selected, joint_at + joint.rank);
    return SB_OK;
}

sb_status sb_scatter_put(sb_context *context, const sb_tensor *target, const sb_tensor *source,
                         const sb_tensor *const *indices, int index_count, sb_scatter_reduction reduction,
                         bool include_target, double alpha, sb_index_policy policy) {
    sb_scatter_options options = {reduction, include_target, true, alpha, policy};
    sb_scatter_geometry geometry;
    SB_TRY(sb_scatter_begin(context, target, source, options, &geometry));
    if (index_count > geometry.target.rank)
        return sb_fail(SB_INVALID, "there are %d indices for %d dimensions", index_count,
                       geometry.target.rank);
    for (int dim = 0; indices && dim < index_count; dim++)
        if (indices[dim])
            SB_TRY(sb_scatter_add_index(indices[dim], dim, &geometry));
    if (geometry.index_count == 0)
        return sb_fail(SB_INVALID, "there is no index");
    SB_TRY(arrange(&geometry));
    return sb_scatter_finish(&sb_scatter_put_op, context, &geometry, options);
}

static sb_status call(sb_context *context, const sb_arguments *arguments) {
    return sb_scatter_put(context, arguments->tensors[0], arguments->tensors[1], &arguments->tensors[2],
                          sb_boxed_int(arguments, SB_SCATTER_DIM),
                          (sb_scatter_reduction)sb_boxed_int(arguments, SB_SCATTER_REDUCTION),
                          arguments->integers[SB_SCATTER_INCLUDE_TARGET], arguments->reals[0],
                          (sb_index_policy)sb_boxed_int(arguments, SB_SCATTER_POLICY));
}

sb_op sb_scatter_put_op = {
    .name = "scatter_put",
    .call = call,
    .reference = sb_scatter_reference,
    .simd = SB_ISA_TABLE(sb_scatter_simd),
    .cuda_name = "sb_scatter_cuda",
    .draw_sample = sb_scatter_put_sample,
    .golden = {{0xd25dd832, 0xa21acbf7, 0x3780d514, 0x1f63d880}},
};
