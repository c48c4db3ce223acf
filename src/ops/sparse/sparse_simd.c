#include "numerics/tree/tree_vector.h"
#include "ops/sparse/problem.h"

sb_status SB_PER_ISA(sb_sparse_product_simd)(sb_call *call, const void *problem) {
    return sb_sparse_product_with(call, problem, SB_PER_ISA(sb_weighted_sum_simd));
}

/* One product for each of the Tree's first `count` lanes. */
SB_INLINE void add_products(sb_type type, const void *left, int64_t from_left, const void *right,
                            int64_t from_right, int64_t count, sb_vec *lanes) {
    SB_UNROLL
    for (int64_t i = 0; i < SB_TREE_VECTORS; i++) {
        int64_t column = i * SB_VEC_WIDTH;
        if (column >= count)
            break;
        sb_vec a = sb_vec_read(type, left, from_left + column, sb_vec_lanes(count - column));
        sb_vec b = sb_vec_read(type, right, from_right + column, sb_vec_lanes(count - column));
        lanes[i] = sb_vec_add(lanes[i], sb_vec_mul(a, b));
    }
}

SB_INLINE float dense_product_as(sb_type type, const sb_sparse_problem *problem, sb_sparse_place place) {
    const sb_matrix *left = &problem->by_row, *right = &problem->by_column;
    sb_vec lanes[SB_TREE_VECTORS];
    sb_tree_clear(lanes, SB_TREE_VECTORS);
    const int64_t from_left = place.row * left->row_stride, from_right = place.column * right->row_stride;
    int64_t first = 0;
    for (; first + SB_TREE_LANES <= problem->width; first += SB_TREE_LANES)
        add_products(type, left->data, from_left + first, right->data, from_right + first, SB_TREE_LANES,
                     lanes);
    add_products(type, left->data, from_left + first, right->data, from_right + first, problem->width - first,
                 lanes);
    return sb_tree_fold_along(lanes);
}

static double dense_product(const sb_sparse_problem *problem, sb_sparse_place place) {
    return SB_WITH_TUNED_TYPE(problem->by_row.type, dense_product_as, problem, place);
}

sb_status SB_PER_ISA(sb_sampled_product_simd)(sb_call *call, const void *untyped) {
    const sb_sparse_problem *problem = untyped;
    bool dense = problem->width <= 1 || (problem->by_row.step == 1 && problem->by_column.step == 1);
    if (!dense || problem->by_row.type == SB_FLOAT64)
        return SB_UNSUPPORTED;
    return sb_sampled_product_with(call, problem, dense_product);
}
