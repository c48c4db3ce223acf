/* What the recorder and its CUDA kernels agree on. A kernel posts each digest to a slot in host memory, so
 * that the host learns of it without a copy, an event or a wait. */
#ifndef SB_TRACE_GPU_BATCH_H
#define SB_TRACE_GPU_BATCH_H

#include "ops/digest/problem.h"

enum { SB_SLOT_COUNT = 1 << 16, SB_BATCH_SIZE = 128 };

/* All zeros while it is free. */
typedef struct {
    sb_bits128 digest;
    uint32_t count; /* on the device, of the blocks that have added to it; on the host, 1 once it is there */
    uint32_t unused[3];
} sb_slot;

typedef struct {
    sb_slot *sums, *posted; /* on the device, and on the host */
} sb_slots;

/* Either one tensor of any layout, or several contiguous ones. Their headers are left to the host. */
typedef struct {
    sb_slots slots;
    int count;
    const sb_digest_problem *tensors[SB_BATCH_SIZE];
    uint32_t slot[SB_BATCH_SIZE];
} sb_digest_batch;

#endif
