/* The argument checks of the sparse ops. */
#include "core/status.h"
#include "ops/sparse/problem.h"
#include "ops/sparse/samplers.h"

extern sb_op sb_sparse_product_op, sb_sampled_product_op, sb_embedding_bag_op, sb_embedding_bag_backward_op;

enum { ANY_SIZE = -1, MOST_OUTPUTS = 4 };

typedef enum { READ_VALUES, READ_INDICES, WRITTEN_VALUES, WRITTEN_INDICES } tensor_role;

/* Outputs are checked first, so that every later tensor can be checked against them. */
typedef struct {
    sb_sparse_problem problem;
    sb_view outputs[MOST_OUTPUTS];
    int output_count;
} checking;

static sb_status check_tensor(checking *checks, const char *name, const sb_tensor *tensor, tensor_role role,
                              int rank, const int64_t *shape, sb_view *view) {
    bool written = role == WRITTEN_VALUES || role == WRITTEN_INDICES;
    SB_TRY((written ? sb_view_output : sb_view_input)(name, tensor, view));
    if (view->rank != rank)
        return sb_fail(SB_INVALID, "%s has %d dimensions, not %d", name, view->rank, rank);
    for (int dim = 0; dim < rank; dim++)
        if (shape[dim] != ANY_SIZE && view->shape[dim] != shape[dim])
            return sb_fail(SB_INVALID, "%s has size %lld in dimension %d, not %lld", name,
                           (long long)view->shape[dim], dim, (long long)shape[dim]);
    if (role == WRITTEN_VALUES)
        SB_TRY(sb_check_float(name, view));
    else if (role == READ_VALUES)
        SB_TRY(sb_check_same_dtype(name, view, &checks->outputs[0]));
    else if (!sb_is_index(view->type))
        return sb_fail(SB_INVALID, "%s is not int32 or int64", name);
    for (int i = 0; i < checks->output_count; i++)
        SB_TRY(sb_check_beside(name, view, &checks->outputs[i]));
    if (written)
        checks->outputs[checks->output_count++] = *view;
    return SB_OK;
}

static sb_status check_list(checking *checks, const char *name, const sb_tensor *tensor, tensor_role role,
                            int64_t count, sb_list *list) {
    sb_view view;
    SB_TRY(check_tensor(checks, name, tensor, role, 1, &count, &view));
    *list = (sb_list){view.data, view.type, view.count, view.stride[0]};
    return SB_OK;
}

static sb_status check_optional_list(checking *checks, const char *name, const sb_tensor *tensor,
                                     tensor_role role, int64_t count, sb_list *list) {
    return tensor ? check_list(checks, name, tensor, role, count, list) : SB_OK;
}

/* `rows` and the problem's width are compared if they are known, and otherwise learnt. */
static sb_status check_matrix(checking *checks, const char *name, const sb_tensor *tensor, tensor_role role,
                              int64_t *rows, sb_matrix *matrix) {
    sb_view view;
    SB_TRY(check_tensor(checks, name, tensor, role, 2, (int64_t[]){*rows, checks->problem.width}, &view));
    *rows = view.shape[0];
    checks->problem.width = view.shape[1];
    *matrix = (sb_matrix){view.data, view.type, view.stride[0], view.stride[1]};
    return SB_OK;
}

static checking begin(sb_index_policy policy) {
    sb_sparse_axis unknown = {.size = ANY_SIZE, .padding = -1};
    return (checking){.problem = {.rows = unknown,
                                  .columns = unknown,
                                  .entry_count = ANY_SIZE,
                                  .width = ANY_SIZE,
                                  .policy = policy}};
}

static sb_status check_axis(checking *checks, const char *name, const sb_tensor *tensor, bool is_offsets,
                            sb_sparse_axis *axis) {
    int64_t *entries = &checks->problem.entry_count;
    SB_TRY(
        check_list(checks, name, tensor, READ_INDICES, is_offsets ? axis->size + 1 : *entries, &axis->list));
    axis->is_offsets = is_offsets;
    *entries = is_offsets ? *entries : axis->list.count;
    return SB_OK;
}

static sb_status check_axes(checking *checks, const sb_tensor *rows, const sb_tensor *columns,
                            sb_sparse_layout layout) {
    if ((unsigned)layout > SB_SPARSE_CSC)
        return sb_fail(SB_INVALID, "%d is not a sparse layout", (int)layout);
    SB_TRY(check_axis(checks, "rows", rows, layout == SB_SPARSE_CSR, &checks->problem.rows));
    return check_axis(checks, "columns", columns, layout == SB_SPARSE_CSC, &checks->problem.columns);
}

static sb_status check_padding(int64_t padding_index, sb_sparse_axis *axis) {
    if (padding_index < -1 || padding_index >= axis->size)
        return sb_fail(SB_INVALID, "the padding index is %lld, and the table has %lld rows",
                       (long long)padding_index, (long long)axis->size);
    axis->padding = padding_index;
    return SB_OK;
}

static void describe_scatter(sb_sparse_problem *problem) {
    problem->scatter = (sb_weighted_scatter){
        .type = problem->by_row.type,
        .source = problem->by_column.data,
        .target = problem->by_row.data,
        .entry_count = problem->entry_count,
        .width = problem->mode == SB_BAG_MAX ? 0 : problem->width, /* a maximum uses only the begins */
        .step = {problem->by_column.step, problem->by_row.step},
        .is_sorted = problem->rows.is_offsets,
        .takes_mean = problem->mode == SB_BAG_MEAN || problem->scales_by_frequency,
        .counts = (const int64_t *)problem->row_sizes.data,
        .count_stride = problem->row_sizes.stride};
    sb_walk_append(&problem->scatter.keys, problem->rows.size, 0, problem->by_row.row_stride);
    sb_walk_append(&problem->scatter.rows, problem->columns.size, problem->by_column.row_stride, 0);
}

static sb_status finish(sb_op *op, sb_context *context, checking *checks) {
    describe_scatter(&checks->problem);
    SB_TRY(sb_check_index_policy(context, checks->outputs[0].device, checks->problem.policy));
    return sb_dispatch(op, context, checks->outputs[0].device, &checks->problem);
}

sb_status sb_sparse_product(sb_context *context, const sb_tensor *output, const sb_tensor *rows,
                            const sb_tensor *columns, const sb_tensor *values, const sb_tensor *dense,
                            sb_sparse_layout layout, sb_index_policy policy) {
    checking checks = begin(policy);
    sb_sparse_problem *problem = &checks.problem;
    SB_TRY(check_matrix(&checks, "output", output, WRITTEN_VALUES, &problem->rows.size, &problem->by_row));
    SB_TRY(check_matrix(&checks, "dense", dense, READ_VALUES, &problem->columns.size, &problem->by_column));
    SB_TRY(check_axes(&checks, rows, columns, layout));
    SB_TRY(
        check_optional_list(&checks, "values", values, READ_VALUES, problem->entry_count, &problem->values));
    return finish(&sb_sparse_product_op, context, &checks);
}

sb_status sb_sampled_product(sb_context *context, const sb_tensor *values, const sb_tensor *rows,
                             const sb_tensor *columns, const sb_tensor *left, const sb_tensor *right,
                             sb_sparse_layout layout, sb_index_policy policy) {
    checking checks = begin(policy);
    sb_sparse_problem *problem = &checks.problem;
    SB_TRY(check_list(&checks, "values", values, WRITTEN_VALUES, ANY_SIZE, &problem->values));
    problem->entry_count = problem->values.count;
    SB_TRY(check_matrix(&checks, "left", left, READ_VALUES, &problem->rows.size, &problem->by_row));
    SB_TRY(check_matrix(&checks, "right", right, READ_VALUES, &problem->columns.size, &problem->by_column));
    SB_TRY(check_axes(&checks, rows, columns, layout));
    return finish(&sb_sampled_product_op, context, &checks);
}

static sb_status check_bags(const sb_sparse_problem *problem, bool has_weights, bool has_max_rows) {
    long long bags = problem->rows.size, offsets = problem->rows.list.count;
    if ((unsigned)problem->mode > SB_BAG_MAX)
        return sb_fail(SB_INVALID, "%d is not a bag's mode", (int)problem->mode);
    if (has_weights && problem->mode != SB_BAG_SUM)
        return sb_fail(SB_INVALID, "only a sum takes weights");
    if (has_max_rows && problem->mode != SB_BAG_MAX)
        return sb_fail(SB_INVALID, "only a maximum gives max_rows");
    if (offsets != bags && offsets != bags + 1)
        return sb_fail(SB_INVALID, "there are %lld offsets for %lld bags", offsets, bags);
    if (problem->row_sizes.type != SB_INT64)
        return sb_fail(SB_INVALID, "bag_sizes is not int64");
    if ((problem->entry_rows.type == SB_INT32 && bags > INT32_MAX) ||
        (problem->max_rows.type == SB_INT32 && problem->columns.size > INT32_MAX))
        return sb_fail(SB_INVALID, "index_bags or max_rows is int32, which cannot hold its numbers");
    return SB_OK;
}

sb_status sb_embedding_bag(sb_context *context, const sb_tensor *output, const sb_tensor *bag_sizes,
                           const sb_tensor *index_bags, const sb_tensor *max_rows, const sb_tensor *table,
                           const sb_tensor *indices, const sb_tensor *offsets, const sb_tensor *weights,
                           sb_bag_mode mode, int64_t padding_index, sb_index_policy policy) {
    checking checks = begin(policy);
    sb_sparse_problem *problem = &checks.problem;
    problem->mode = mode;
    problem->rows.is_offsets = true;
    SB_TRY(check_matrix(&checks, "output", output, WRITTEN_VALUES, &problem->rows.size, &problem->by_row));
    SB_TRY(check_list(&checks, "bag_sizes", bag_sizes, WRITTEN_INDICES, problem->rows.size,
                      &problem->row_sizes));
    SB_TRY(check_optional_list(&checks, "index_bags", index_bags, WRITTEN_INDICES, ANY_SIZE,
                               &problem->entry_rows));
    problem->entry_count = index_bags ? problem->entry_rows.count : ANY_SIZE;
    if (max_rows)
        SB_TRY(check_matrix(&checks, "max_rows", max_rows, WRITTEN_INDICES, &problem->rows.size,
                            &problem->max_rows));
    SB_TRY(check_matrix(&checks, "table", table, READ_VALUES, &problem->columns.size, &problem->by_column));
    SB_TRY(check_axis(&checks, "indices", indices, false, &problem->columns));
    SB_TRY(check_list(&checks, "offsets", offsets, READ_INDICES, ANY_SIZE, &problem->rows.list));
    SB_TRY(check_optional_list(&checks, "weights", weights, READ_VALUES, problem->entry_count,
                               &problem->values));
    SB_TRY(check_padding(padding_index, &problem->columns));
    SB_TRY(check_bags(problem, weights, max_rows));
    return finish(&sb_embedding_bag_op, context, &checks);
}

sb_status sb_embedding_bag_backward(sb_context *context, const sb_tensor *grad_table,
                                    const sb_tensor *grad_output, const sb_tensor *indices,
                                    const sb_tensor *index_bags, const sb_tensor *bag_sizes,
                                    const sb_tensor *weights, bool scale_by_frequency, int64_t padding_index,
                                    sb_index_policy policy) {
    checking checks = begin(policy);
    sb_sparse_problem *problem = &checks.problem;
    problem->scales_by_frequency = scale_by_frequency;
    SB_TRY(check_matrix(&checks, "grad_table", grad_table, WRITTEN_VALUES, &problem->rows.size,
                        &problem->by_row));
    SB_TRY(check_matrix(&checks, "grad_output", grad_output, READ_VALUES, &problem->columns.size,
                        &problem->by_column));
    SB_TRY(check_axis(&checks, "indices", indices, false, &problem->rows));
    SB_TRY(check_axis(&checks, "index_bags", index_bags, false, &problem->columns));
    SB_TRY(check_optional_list(&checks, "bag_sizes", bag_sizes, READ_INDICES, problem->columns.size,
                               &problem->column_sizes));
    SB_TRY(check_optional_list(&checks, "weights", weights, READ_VALUES, problem->entry_count,
                               &problem->values));
    SB_TRY(check_padding(padding_index, &problem->rows));
    if (weights && bag_sizes)
        return sb_fail(SB_INVALID, "only a sum takes weights, and only a mean bag_sizes");
    return finish(&sb_embedding_bag_backward_op, context, &checks);
}

static sb_status call_product(__typeof__(sb_sparse_product) *function, sb_context *context,
                              const sb_arguments *arguments) {
    const sb_tensor *const *tensors = arguments->tensors;
    return function(context, tensors[0], tensors[1], tensors[2], tensors[3], tensors[4],
                    (sb_sparse_layout)sb_boxed_int(arguments, 0),
                    (sb_index_policy)sb_boxed_int(arguments, 1));
}

static sb_status call_sparse_product(sb_context *context, const sb_arguments *arguments) {
    return call_product(sb_sparse_product, context, arguments);
}

static sb_status call_sampled_product(sb_context *context, const sb_arguments *arguments) {
    return call_product(sb_sampled_product, context, arguments);
}

static sb_status call_bag(sb_context *context, const sb_arguments *arguments) {
    const sb_tensor *const *tensors = arguments->tensors;
    return sb_embedding_bag(context, tensors[0], tensors[1], tensors[2], tensors[3], tensors[4], tensors[5],
                            tensors[6], tensors[7], (sb_bag_mode)sb_boxed_int(arguments, 0),
                            arguments->integers[1], (sb_index_policy)sb_boxed_int(arguments, 2));
}

static sb_status call_bag_backward(sb_context *context, const sb_arguments *arguments) {
    const sb_tensor *const *tensors = arguments->tensors;
    return sb_embedding_bag_backward(context, tensors[0], tensors[1], tensors[2], tensors[3], tensors[4],
                                     tensors[5], arguments->integers[0], arguments->integers[1],
                                     (sb_index_policy)sb_boxed_int(arguments, 2));
}

sb_op sb_sparse_product_op = {
    .name = "sparse_product",
    .call = call_sparse_product,
    .reference = sb_sparse_product_reference,
    .simd = SB_ISA_TABLE(sb_sparse_product_simd),
    .cuda_name = "sb_sparse_product_cuda",
    .draw_sample = sb_sparse_product_sample,
    .golden = {{0x63f135ef, 0x724f560d, 0xc84d0caa, 0x4e972311}},
};

sb_op sb_sampled_product_op = {
    .name = "sampled_product",
    .call = call_sampled_product,
    .reference = sb_sampled_product_reference,
    .simd = SB_ISA_TABLE(sb_sampled_product_simd),
    .cuda_name = "sb_sampled_product_cuda",
    .draw_sample = sb_sampled_product_sample,
    .golden = {{0x1586f5fd, 0xef15778a, 0xe6da8bcd, 0x90b402bd}},
};

sb_op sb_embedding_bag_op = {
    .name = "embedding_bag",
    .call = call_bag,
    .reference = sb_sparse_product_reference,
    .simd = SB_ISA_TABLE(sb_sparse_product_simd),
    .cuda_name = "sb_sparse_product_cuda",
    .draw_sample = sb_embedding_bag_sample,
    .golden = {{0x7026c742, 0x7bd7b600, 0x5bb1283a, 0x1b28a493}},
};

sb_op sb_embedding_bag_backward_op = {
    .name = "embedding_bag_backward",
    .call = call_bag_backward,
    .reference = sb_sparse_product_reference,
    .simd = SB_ISA_TABLE(sb_sparse_product_simd),
    .cuda_name = "sb_sparse_product_cuda",
    .draw_sample = sb_embedding_bag_backward_sample,
    .golden = {{0x9df616ee, 0x5894f181, 0x075409ef, 0x88dd9f2b}},
};
