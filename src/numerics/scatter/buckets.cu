#include "numerics/scatter/buckets.cuh"
#include "numerics/scatter/sort.cuh"

enum { ENTRIES_WANTED_IN_BUCKET = 1024, TILES_FOR_HOT_KEYS = 3 };

/* Every key has a state, so there must not be many more keys than entries. */
bool sb_scatter_fits_buckets(const sb_scatter *scatter) {
    return sb_scatter_sorts_terms(scatter) && sb_scatter_has_target(scatter) &&
           scatter->target.count <= sb_max(scatter->entry_count, SB_TILE);
}

sb_status sb_scatter_in_buckets(sb_call *call, const sb_scatter *scatter) {
    int64_t count = scatter->entry_count, keys = scatter->target.count, tiles = sb_ceil_div(count, SB_TILE);
    sb_buckets plan = {sb_locator_of(call, scatter), (uint32_t)tiles};
    while (plan.bucket_bits < SB_MOST_BUCKET_BITS && ENTRIES_WANTED_IN_BUCKET << plan.bucket_bits < count)
        plan.bucket_bits++;
    int buckets = 1 << plan.bucket_bits, levels = 0;
    plan.slots = (uint32_t)sb_ceil_div(keys, buckets);
    plan.slot_bits = sb_key_bits(plan.slots - 1);
    plan.runs_in_tile = buckets;
    if (tiles >= TILES_FOR_HOT_KEYS) {
        int64_t chunks = sb_ceil_div(count, SB_SCATTER_CHUNK);
        plan.runs_in_tile += SB_HOT_KEYS;
        plan.hot_blocks = SB_HOT_KEYS;
        plan.room_for_chunks = (uint32_t)(chunks + sb_ceil_div(chunks, SB_SCATTER_CHUNK));
    }
    while (sb_chunks_at_level(count, levels + 1) > 0)
        levels++;
    int64_t states = (int64_t)buckets * plan.slots;
    plan.entries = (sb_slotted *)sb_workspace_take(call, count, sizeof *plan.entries);
    plan.runs = (sb_bucket_run *)sb_workspace_take(call, tiles * plan.runs_in_tile, sizeof *plan.runs);
    plan.states = (sb_key_state *)sb_workspace_take(call, states, sizeof *plan.states);
    plan.upper = (float *)sb_workspace_take(call, levels * states, sizeof *plan.upper);
    plan.hot = (sb_hot_key *)sb_workspace_take(call, SB_HOT_KEYS, sizeof *plan.hot);
    plan.hot_chunks =
        (float *)sb_workspace_take(call, (int64_t)SB_HOT_KEYS * plan.room_for_chunks, sizeof(float));
    SB_TRY(sb_workspace_ready(call));
    int device, processors = 1, shared_bytes = 0;
    SB_TRY(sb_cuda_status(call, cudaGetDevice(&device)));
    cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, device);
    cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
    sb_buckets_fill(call, &plan, processors);
    return sb_buckets_fold(call, &plan, shared_bytes);
}
