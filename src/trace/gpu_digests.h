/* Digests that are taken on a GPU, in the order of the tensor's stream, and collected later. */
#ifndef SB_TRACE_GPU_DIGESTS_H
#define SB_TRACE_GPU_DIGESTS_H

#include "core/status.h"
#include "trace/gpu_batch.h"

enum { SB_MAX_DEVICES = 64 };

/* Starts as {0}. */
typedef struct {
    struct sb_slot_pool *pools[SB_MAX_DEVICES];
} sb_gpu_digests;

size_t sb_free_slots(const sb_gpu_digests *digests, int device);

/* Fills in the batch's slots. SB_UNSUPPORTED, with no message, while the stream is captured into a graph. */
sb_status sb_request_digests(sb_gpu_digests *digests, int device, void *stream, sb_digest_batch *batch);

/* If the digest is there, adds it to `digest` and frees its slot. */
bool sb_collect_digest(sb_gpu_digests *digests, int device, uint32_t slot, sb_bits128 *digest);

sb_status sb_wait_for_digests(int device);

/* Frees the host's part only, so it suits a forked child, which must not touch CUDA. */
void sb_forget_gpu_digests(sb_gpu_digests *digests);

#endif
