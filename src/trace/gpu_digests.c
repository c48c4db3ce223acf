#include "trace/gpu_digests.h"

#include <stdlib.h>

#include "core/gpu.h"

struct sb_slot_pool {
    sb_slots slots;
    sb_kernel *digest_batch;
    size_t free_count;
    uint32_t free[SB_SLOT_COUNT];
};

static sb_status run(sb_kernel *kernel, int device, void *stream, const void *problem) {
    const sb_gpu *gpu;
    SB_TRY(sb_gpu_load(&gpu));
    if (!kernel)
        return sb_fail(SB_DEVICE_ERROR, "the CUDA library has no kernels for tracing");
    sb_call call = {.stream = stream};
    sb_status status = gpu->run(kernel, device, &call, problem);
    if (status == SB_DEVICE_ERROR)
        sb_set_error("cannot digest a tensor on cuda:%d: %s", device, call.device_error);
    return status;
}

static sb_status make_pool(int device, void *stream, struct sb_slot_pool **made) {
    const sb_gpu *gpu;
    SB_TRY(sb_gpu_load(&gpu));
    sb_slots slots = {0};
    SB_TRY(run(sb_gpu_kernel("sb_allocate_slots_cuda"), device, stream, &slots));
    struct sb_slot_pool *pool = *made = malloc(sizeof *pool);
    if (!pool)
        return sb_fail(SB_OUT_OF_MEMORY, "out of memory");
    pool->slots = slots;
    pool->digest_batch = sb_gpu_kernel("sb_digest_batch_cuda");
    for (pool->free_count = 0; pool->free_count < SB_SLOT_COUNT; pool->free_count++)
        pool->free[pool->free_count] = (uint32_t)pool->free_count;
    return SB_OK;
}

size_t sb_free_slots(const sb_gpu_digests *digests, int device) {
    return digests->pools[device] ? digests->pools[device]->free_count : SB_SLOT_COUNT;
}

sb_status sb_request_digests(sb_gpu_digests *digests, int device, void *stream, sb_digest_batch *batch) {
    if (!digests->pools[device])
        SB_TRY(make_pool(device, stream, &digests->pools[device]));
    struct sb_slot_pool *pool = digests->pools[device];
    if (pool->free_count < (size_t)batch->count)
        return sb_fail(SB_OUT_OF_MEMORY, "cannot digest more than %d tensors at once", SB_SLOT_COUNT);
    batch->slots = pool->slots;
    for (int i = 0; i < batch->count; i++)
        batch->slot[i] = pool->free[pool->free_count - 1 - (size_t)i];
    SB_TRY(run(pool->digest_batch, device, stream, batch));
    pool->free_count -= (size_t)batch->count;
    return SB_OK;
}

bool sb_collect_digest(sb_gpu_digests *digests, int device, uint32_t slot, sb_bits128 *digest) {
    struct sb_slot_pool *pool = digests->pools[device];
    sb_slot *posted = &pool->slots.posted[slot];
    if (!__atomic_load_n(&posted->count, __ATOMIC_ACQUIRE))
        return false;
    sb_digest_merge(digest, posted->digest);
    *posted = (sb_slot){0};
    pool->free[pool->free_count++] = slot;
    return true;
}

sb_status sb_wait_for_digests(int device) {
    return run(sb_gpu_kernel("sb_wait_for_device_cuda"), device, NULL, NULL);
}

void sb_forget_gpu_digests(sb_gpu_digests *digests) {
    for (int device = 0; device < SB_MAX_DEVICES; device++)
        free(digests->pools[device]);
    *digests = (sb_gpu_digests){0};
}
