#include "core/cuda.cuh"
#include "trace/gpu_batch.h"

enum { MAX_BLOCKS_EACH = 2048, LOADS_EACH = 4, FEW = 8 };

/* Integer sums wrap, so the order in which the atomics arrive cannot show. The last block posts the sum. */
SB_DEVICE void add_to_slot(sb_bits128 digest, sb_slots slots, uint32_t slot, uint32_t blocks) {
    __shared__ uint32_t of_warp[SB_BLOCK / SB_WARP][4];
    SB_UNROLL
    for (int i = 0; i < 4; i++) {
        for (int distance = SB_WARP / 2; distance > 0; distance /= 2)
            digest.word[i] += __shfl_down_sync(SB_WHOLE_WARP, digest.word[i], distance);
        if (threadIdx.x % SB_WARP == 0)
            of_warp[threadIdx.x / SB_WARP][i] = digest.word[i];
    }
    __syncthreads();
    if (threadIdx.x != 0)
        return;
    for (int warp = 1; warp < SB_BLOCK / SB_WARP; warp++)
        for (int i = 0; i < 4; i++)
            digest.word[i] += of_warp[warp][i];
    if (blocks > 1) {
        sb_slot *sum = &slots.sums[slot];
        for (int i = 0; i < 4; i++)
            atomicAdd(&sum->digest.word[i], digest.word[i]);
        __threadfence();
        if (atomicInc(&sum->count, blocks - 1) != blocks - 1)
            return;
        __threadfence();
        for (int i = 0; i < 4; i++)
            digest.word[i] = atomicExch(&sum->digest.word[i], 0);
    }
    *(uint4 *)&slots.posted[slot].digest =
        make_uint4(digest.word[0], digest.word[1], digest.word[2], digest.word[3]);
    __threadfence_system();
    *(volatile uint32_t *)&slots.posted[slot].count = 1;
}

typedef struct {
    const char *data;
    int64_t bytes;
    uint32_t slot, end_block;
} span;

/* Small where it can be, since a launch copies all of it. */
template <int capacity> struct spans { span at[capacity]; };

SB_DEVICE sb_bits128 load_unaligned(span tensor, int64_t block) {
    const char *from = tensor.data + block * SB_DIGEST_BLOCK_BYTES;
    int64_t left = tensor.bytes - block * SB_DIGEST_BLOCK_BYTES;
    if (left >= SB_DIGEST_BLOCK_BYTES && (uintptr_t)from % 4 == 0) {
        const uint32_t *whole = (const uint32_t *)from;
        return sb_bits128{{whole[0], whole[1], whole[2], whole[3]}};
    }
    sb_bits128 words = {{0}};
    SB_UNROLL
    for (int byte = 0; byte < SB_DIGEST_BLOCK_BYTES; byte++)
        if (byte < left)
            words.word[byte / 4] |= (uint32_t)(uint8_t)from[byte] << 8 * (byte % 4);
    return words;
}

SB_DEVICE void absorb_vector(sb_bits128 *digest, uint4 words, int64_t block) {
    sb_digest_absorb(digest, sb_bits128{{words.x, words.y, words.z, words.w}}, block);
}

template <int capacity>
static __global__ void digest_spans(const __grid_constant__ spans<capacity> all, sb_slots slots) {
    int which = 0;
    while (blockIdx.x >= all.at[which].end_block)
        which++;
    span tensor = all.at[which];
    uint32_t first_block = which ? all.at[which - 1].end_block : 0, blocks = tensor.end_block - first_block;
    int64_t stride = (int64_t)blocks * SB_BLOCK;
    int64_t block = (int64_t)(blockIdx.x - first_block) * SB_BLOCK + threadIdx.x;
    int64_t aligned = (uintptr_t)tensor.data % sizeof(uint4) ? 0 : tensor.bytes / SB_DIGEST_BLOCK_BYTES;
    const uint4 *vectors = (const uint4 *)tensor.data;
    sb_bits128 digest = {{0}};
    for (; block + (LOADS_EACH - 1) * stride < aligned; block += LOADS_EACH * stride) {
        uint4 words[LOADS_EACH];
        SB_UNROLL
        for (int i = 0; i < LOADS_EACH; i++)
            words[i] = vectors[block + i * stride];
        SB_UNROLL
        for (int i = 0; i < LOADS_EACH; i++)
            absorb_vector(&digest, words[i], block + i * stride);
    }
    for (; block < aligned; block += stride)
        absorb_vector(&digest, vectors[block], block);
    for (; block * SB_DIGEST_BLOCK_BYTES < tensor.bytes; block += stride)
        sb_digest_absorb(&digest, load_unaligned(tensor, block), block);
    add_to_slot(digest, slots, tensor.slot, blocks);
}

static __global__ void digest_strided(const __grid_constant__ sb_digest_problem tensor, sb_slots slots,
                                      uint32_t slot) {
    sb_bits128 digest = {{0}};
    SB_EACH_THREAD_ITEM(block, sb_ceil_div(tensor.bytes, SB_DIGEST_BLOCK_BYTES)) {
        sb_digest_absorb(&digest, sb_digest_collect(&tensor, block), block);
    }
    add_to_slot(digest, slots, slot, gridDim.x);
}

static uint32_t blocks_for(int64_t bytes) {
    int64_t bytes_each = (int64_t)2 * LOADS_EACH * SB_BLOCK * SB_DIGEST_BLOCK_BYTES;
    return (uint32_t)sb_clamp(sb_ceil_div(bytes, bytes_each), 1, MAX_BLOCKS_EACH);
}

template <int capacity> static void launch_spans(sb_call *call, const sb_digest_batch *batch) {
    spans<capacity> all = {};
    uint32_t blocks = 0;
    for (int i = 0; i < batch->count; i++) {
        blocks += blocks_for(batch->tensors[i]->bytes);
        all.at[i] = span{batch->tensors[i]->data, batch->tensors[i]->bytes, batch->slot[i], blocks};
    }
    digest_spans<<<blocks, SB_BLOCK, 0, sb_stream(call)>>>(all, batch->slots);
}

/* A captured kernel would run at each replay, and not now. */
static sb_status refuse_capture(sb_call *call) {
    cudaStreamCaptureStatus capture;
    SB_TRY(sb_cuda_status(call, cudaStreamIsCapturing(sb_stream(call), &capture)));
    return capture == cudaStreamCaptureStatusNone ? SB_OK : SB_UNSUPPORTED;
}

SB_API sb_status sb_digest_batch_cuda(sb_call *call, const void *untyped) {
    const sb_digest_batch *batch = (const sb_digest_batch *)untyped;
    const sb_digest_problem *first = batch->tensors[0];
    SB_TRY(refuse_capture(call));
    if (!sb_digest_is_contiguous(first))
        digest_strided<<<blocks_for(first->bytes), SB_BLOCK, 0, sb_stream(call)>>>(*first, batch->slots,
                                                                                   batch->slot[0]);
    else if (batch->count <= FEW)
        launch_spans<FEW>(call, batch);
    else
        launch_spans<SB_BATCH_SIZE>(call, batch);
    return SB_OK;
}

/* Takes an sb_slots to fill in. They last as long as the process. */
SB_API sb_status sb_allocate_slots_cuda(sb_call *call, const void *untyped) {
    sb_slots *slots = (sb_slots *)untyped;
    size_t bytes = SB_SLOT_COUNT * sizeof(sb_slot);
    SB_TRY(refuse_capture(call));
    SB_TRY(sb_cuda_status(call, cudaMalloc(&slots->sums, bytes)));
    SB_TRY(sb_cuda_status(call, cudaMemsetAsync(slots->sums, 0, bytes, sb_stream(call))));
    SB_TRY(sb_cuda_status(call, cudaStreamSynchronize(sb_stream(call))));
    SB_TRY(sb_cuda_status(call, cudaHostAlloc(&slots->posted, bytes, cudaHostAllocMapped)));
    memset(slots->posted, 0, bytes);
    return SB_OK;
}

SB_API sb_status sb_wait_for_device_cuda(sb_call *call, const void *) {
    return sb_cuda_status(call, cudaDeviceSynchronize());
}
