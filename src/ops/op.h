/* One op, as dispatch, the bindings, the self-tests and `doctor` see it. */
#ifndef SB_OPS_OP_H
#define SB_OPS_OP_H

#include <stdatomic.h>

#include "core/call.h"
#include "core/isa.h"
#include "core/view.h"
#include "numerics/philox.h"

enum { SB_MAX_OP_TENSORS = 2 + SB_MAX_RANK, SB_MAX_OP_NUMBERS = 16 };

/* Any op's arguments: each kind in the order of its public function. What is absent is NULL or 0. */
typedef struct {
    const sb_tensor *tensors[SB_MAX_OP_TENSORS];
    int64_t integers[SB_MAX_OP_NUMBERS];
    double reals[SB_MAX_OP_NUMBERS];
} sb_arguments;

/* An enum or a dimension. A number that is too large for an int must not wrap round to a valid one. */
static inline int sb_boxed_int(const sb_arguments *arguments, int which) {
    return (int)sb_clamp(arguments->integers[which], -1, INT32_MAX);
}

typedef enum { SB_PATH_REFERENCE, SB_PATH_SIMD, SB_PATH_CUDA, SB_PATH_COUNT } sb_path;

/* Describes a random valid call. Sizes favour the kernels' boundaries, and include 0. */
typedef struct sb_sample sb_sample;
typedef void sb_sampler(sb_random *random, sb_sample *sample);

typedef struct {
    const char *name;
    sb_status (*call)(sb_context *context, const sb_arguments *arguments);

    sb_kernel *reference;
    sb_kernel *simd[SB_ISA_COUNT];
    const char *cuda_name; /* of an sb_kernel that the CUDA library exports */

    sb_sampler *draw_sample;
    /* The digest of the outputs of the first SB_GOLDEN_SAMPLES samples, for SB_NUMERICS_VERSION. */
    sb_bits128 golden;

    /* Filled in by dispatch. */
    sb_kernel *_Atomic cuda;
    _Atomic uint64_t calls[SB_PATH_COUNT];
} sb_op;

/* Runs the kernel for `device`. The op's front file has checked the arguments and put them in `problem`. */
sb_status sb_dispatch(sb_op *op, sb_context *context, sb_device device, const void *problem);

/* The largest workspace, in bytes, that any op has asked for since the last call of this. */
size_t sb_take_largest_workspace(void);

/* Refuses an unknown policy, and SB_INDEX_ERROR on a GPU with no status word to report it in. */
sb_status sb_check_index_policy(const sb_context *context, sb_device device, sb_index_policy policy);

#endif
