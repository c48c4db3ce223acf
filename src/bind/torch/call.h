/* One boxed call of an override: its arguments, its results, and what happens if it refuses. */
#ifndef SB_BIND_TORCH_CALL_H
#define SB_BIND_TORCH_CALL_H

#include "bind/torch/tensor.h"

enum { SB_TORCH_MAX_ARGUMENTS = 8, SB_TORCH_MAX_RESULTS = 2, SB_TORCH_MAX_LIST = 2 * SB_TORCH_MAX_AXES };

typedef struct {
    size_t length; /* in full, although only the first items are kept */
    int64_t items[SB_TORCH_MAX_LIST];
} sb_torch_list;

/* A letter of the op's signature says which member an argument fills. Booleans become 0 or 1. */
typedef struct {
    sb_torch_tensor tensor; /* T: Tensor */
    sb_torch_list list;     /* L: int[], M: bool[] */
    sb_torch_value number;  /* i: int, b: bool, ?: int? or float?, which is 0 for None */
    bool is_none;
} sb_torch_argument;

/* A result that is left as {0} becomes an undefined tensor. */
typedef struct {
    sb_torch_argument arguments[SB_TORCH_MAX_ARGUMENTS];
    sb_torch_tensor results[SB_TORCH_MAX_RESULTS];
} sb_torch_call;

typedef struct {
    const char *signature;
    sb_status (*compute)(sb_torch_call *call);
    /* NULL, or the op that gets the calls which `compute` refuses. It takes a string before the arguments:
     * our complaint, if the call is invalid. It returns one more tensor: its error's text, if any. */
    const char *fallback;
} sb_torch_recipe;

/* The body of a boxed kernel. Any error is thrown as a RuntimeError, which is all that the interface has. */
void sb_torch_serve(const sb_torch_recipe *recipe, sb_torch_value *stack, uint64_t argument_count,
                    uint64_t result_count);

#endif
