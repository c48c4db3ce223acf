#include "bind/xla/scatter.h"

#include "bind/xla/call.h"
#include "ops/scatter/front.h"

extern sb_op sb_scatter_put_op;

enum { OPERAND, INDICES, UPDATES };

typedef struct {
    sb_xla_dims window;          /* of the updates */
    sb_xla_dims inserted, batch; /* of the operand: those that the window lacks */
    sb_xla_dims indexed;         /* of the operand, one for each number of an index vector */
    sb_xla_dims index_batch;     /* of the indices, paired with `batch` */
    int vector;                  /* of the indices; their rank, if each is a single number */
} dimension_numbers;

/* -1 if it is not listed. */
static int place_of(int dim, const sb_xla_dims *dims) {
    int place = dims->count - 1;
    while (place >= 0 && dims->dim[place] != dim)
        place--;
    return place;
}

static sb_status read_options(const sb_xla_call *call, sb_scatter_options *options) {
    static const struct {
        const char *name;
        sb_scatter_reduction reduction;
        double alpha;
    } known[] = {{"add", SB_SCATTER_SUM, 1},
                 {"subtract", SB_SCATTER_SUM, -1},
                 {"multiply", SB_SCATTER_PRODUCT, 1},
                 {"assign", SB_SCATTER_ASSIGN, 1}};
    for (size_t i = 0; i < SB_COUNT_OF(known); i++)
        if (sb_xla_says(call, "reduction", known[i].name)) {
            *options = (sb_scatter_options){.reduction = known[i].reduction,
                                            .include_target = true,
                                            .alpha = known[i].alpha,
                                            .policy = SB_INDEX_DROP};
            return SB_OK;
        }
    return sb_fail(SB_INVALID, "the reduction is not add, subtract, multiply or assign");
}

static sb_status read_numbers(const sb_xla_call *call, const sb_scatter_geometry *geometry,
                              const sb_view *indices, dimension_numbers *numbers) {
    int rank = geometry->target.rank;
    sb_xla_dims vector;
    SB_TRY(sb_xla_read_dims(call, "update_window_dims", geometry->source.rank, &numbers->window));
    SB_TRY(sb_xla_read_dims(call, "inserted_window_dims", rank, &numbers->inserted));
    SB_TRY(sb_xla_read_dims(call, "input_batching_dims", rank, &numbers->batch));
    SB_TRY(sb_xla_read_dims(call, "scattered_dims_to_operand_dims", rank, &numbers->indexed));
    SB_TRY(sb_xla_read_dims(call, "scatter_indices_batching_dims", indices->rank, &numbers->index_batch));
    SB_TRY(sb_xla_read_dims(call, "index_vector_dim", indices->rank + 1, &vector));
    if (vector.count != 1 || numbers->index_batch.count != numbers->batch.count)
        return sb_fail(SB_INVALID, "the dimension numbers do not agree with each other");
    numbers->vector = vector.dim[0];
    int64_t length = numbers->vector < indices->rank ? indices->shape[numbers->vector] : 1;
    if (length != numbers->indexed.count)
        return sb_fail(SB_INVALID, "an index has %lld numbers for %d dimensions", (long long)length,
                       numbers->indexed.count);
    return SB_OK;
}

/* Each dimension of the updates is the window's next one, or else the indices' next one. Gives `index` the
 * updates' shape. */
static sb_status pair_dimensions(const dimension_numbers *numbers, const sb_view *indices,
                                 sb_scatter_geometry *geometry, sb_view *index) {
    const sb_view *source = &geometry->source, *target = &geometry->target;
    int in_target = 0, in_indices = 0;
    *index = *indices;
    index->rank = source->rank;
    for (int dim = 0; dim < source->rank; dim++) {
        int *follows = &geometry->follows[dim];
        index->shape[dim] = source->shape[dim];
        index->stride[dim] = 0;
        if (place_of(dim, &numbers->window) >= 0) {
            while (place_of(in_target, &numbers->inserted) >= 0 || place_of(in_target, &numbers->batch) >= 0)
                in_target++;
            *follows = in_target++;
        } else {
            in_indices += in_indices == numbers->vector;
            if (in_indices >= indices->rank || indices->shape[in_indices] != source->shape[dim])
                return sb_fail(SB_INVALID, "dimension %d of the updates does not match the indices", dim);
            int batch = place_of(in_indices, &numbers->index_batch);
            *follows = batch < 0 ? SB_INDEXED : numbers->batch.dim[batch];
            index->stride[dim] = indices->stride[in_indices++];
        }
        if (*follows != SB_INDEXED &&
            (*follows >= target->rank || source->shape[dim] > target->shape[*follows]))
            return sb_fail(SB_INVALID, "dimension %d of the updates does not fit in the operand", dim);
    }
    return SB_OK;
}

static sb_status add_indices(const sb_xla_call *call, const sb_tensor *tensor, bool has_parts,
                             sb_scatter_geometry *geometry) {
    sb_view indices, index;
    dimension_numbers numbers;
    SB_TRY(sb_view_input("index", tensor, &indices));
    SB_TRY(read_numbers(call, geometry, &indices, &numbers));
    if (has_parts && numbers.window.count < SB_MAX_RANK)
        numbers.window.dim[numbers.window.count++] = geometry->source.rank - 1;
    SB_TRY(pair_dimensions(&numbers, &indices, geometry, &index));
    for (int i = 0; i < numbers.indexed.count; i++) {
        SB_TRY(sb_scatter_add_index(tensor, numbers.indexed.dim[i], geometry));
        if (i > 0)
            index.data += indices.stride[numbers.vector] * indices.element_size;
        geometry->index[i] = index;
    }
    return SB_OK;
}

/* The two are one buffer, unless XLA has split the call between devices: that loses the alias. */
static sb_status start_from(const sb_xla_call *call, const sb_tensor *tensor, const sb_view *result) {
    sb_view operand;
    SB_TRY(sb_view_input("operand", tensor, &operand));
    int64_t bytes = result->count * result->element_size;
    if (operand.count * operand.element_size != bytes)
        return sb_fail(SB_INVALID, "the result is not of the operand's size");
    /* A call that has a workspace is a second try, and the first has copied. */
    if (bytes == 0 || operand.data == result->data || call->context.workspace)
        return SB_OK;
    return sb_xla_copy(call, result->data, operand.data, (size_t)bytes);
}

/* A sum of complex numbers is a sum of their parts, which get a last dimension of their own. */
static sb_status split_into_parts(sb_tensor *tensor, int64_t shape[SB_MAX_RANK]) {
    if (tensor->dtype.code != SB_XLA_CODE_COMPLEX || tensor->ndim >= SB_MAX_RANK)
        return sb_fail(SB_UNSUPPORTED, "a complex sum needs complex tensors of under %d dimensions",
                       SB_MAX_RANK);
    for (int dim = 0; dim < tensor->ndim; dim++)
        shape[dim] = tensor->shape[dim];
    shape[tensor->ndim++] = 2;
    tensor->shape = shape;
    tensor->dtype = (sb_dtype){SB_CODE_FLOAT, tensor->dtype.bits / 2, 1};
    return SB_OK;
}

static sb_status unpack_updates(sb_tensor *indices, int64_t shape[SB_MAX_RANK], sb_tensor *updates) {
    sb_view packed;
    SB_TRY(sb_view_input("index", indices, &packed));
    if (packed.element_size != sizeof(float) || packed.rank < 1 || packed.shape[0] < 1)
        return sb_fail(SB_INVALID, "the updates are missing, and the indices cannot hold them");
    for (int dim = 0; dim < packed.rank; dim++)
        shape[dim] = packed.shape[dim] - (dim == 0);
    indices->shape = shape;
    *updates = (sb_tensor){.data = packed.data + packed.count / packed.shape[0] * shape[0] * sizeof(float),
                           .device = indices->device,
                           .ndim = packed.rank - 1,
                           .dtype = {SB_CODE_FLOAT, 32, 1},
                           .shape = shape + 1};
    return SB_OK;
}

static sb_status scatter(sb_xla_call *call) {
    sb_tensor operand, indices, updates, result;
    SB_TRY(sb_xla_tensor(call, &call->frame->arguments, OPERAND, &operand));
    SB_TRY(sb_xla_tensor(call, &call->frame->arguments, INDICES, &indices));
    int64_t index_shape[SB_MAX_RANK];
    SB_TRY(call->frame->arguments.count > UPDATES
               ? sb_xla_tensor(call, &call->frame->arguments, UPDATES, &updates)
               : unpack_updates(&indices, index_shape, &updates));
    SB_TRY(sb_xla_tensor(call, &call->frame->results, 0, &result));
    sb_scatter_options options;
    sb_scatter_geometry geometry;
    SB_TRY(read_options(call, &options));
    int64_t result_shape[SB_MAX_RANK], update_shape[SB_MAX_RANK];
    bool has_parts = options.reduction == SB_SCATTER_SUM && result.dtype.code == SB_XLA_CODE_COMPLEX;
    if (has_parts) {
        SB_TRY(split_into_parts(&result, result_shape));
        SB_TRY(split_into_parts(&updates, update_shape));
    }
    SB_TRY(sb_scatter_begin(&call->context, &result, &updates, options, &geometry));
    SB_TRY(start_from(call, &operand, &geometry.target));
    if (geometry.target.count == 0 || geometry.source.count == 0)
        return SB_OK;
    SB_TRY(add_indices(call, &indices, has_parts, &geometry));
    return sb_scatter_finish(&sb_scatter_put_op, &call->context, &geometry, options);
}

sb_xla_error *sb_xla_scatter_on_cpu(const sb_xla_frame *frame) {
    return sb_xla_serve(frame, SB_DEVICE_CPU, "scatter", scatter);
}

sb_xla_error *sb_xla_scatter_on_cuda(const sb_xla_frame *frame) {
    return sb_xla_serve(frame, SB_DEVICE_CUDA, "scatter", scatter);
}
