#include "numerics/scatter/buckets.cuh"

enum { CHUNK = SB_SCATTER_CHUNK, LONGEST_WALK = 40 };

/* A bucket's runs in SB_TILE_BLOCK tiles, as one list: its item p is entry origins[run] + p. */
typedef struct {
    uint32_t ends[SB_TILE_BLOCK], origins[SB_TILE_BLOCK];
} run_list;

/* A tile's worth of a bucket, sorted by slot. Segment s is the entries from heads[s] to heads[s + 1]. */
typedef struct {
    sb_ordered_tile<sb_slotted> tile;
    uint16_t heads[SB_TILE + 1], whole_chunks[SB_TILE / CHUNK];
    int whole_chunk_count;
} batch;

SB_DEVICE float identity_of(const sb_scatter *scatter) {
    return sb_reduction_identity(scatter->options.reduction);
}

SB_DEVICE float fold_result(const sb_scatter *scatter, float so_far, float result) {
    return sb_vec_fold(scatter->options.reduction, 1, so_far, result);
}

SB_DEVICE float fold_terms(const sb_scatter *scatter, float so_far, const sb_slotted *entries, int count) {
    if (sb_reduction_adds(scatter->options.reduction)) {
        float alpha = (float)scatter->options.alpha;
#pragma unroll 1
        for (; count >= 8; count -= 8, entries += 8) {
            SB_UNROLL
            for (int i = 0; i < 8; i++)
                so_far = fmaf(alpha, entries[i].term, so_far);
        }
#pragma unroll 1
        for (int i = 0; i < count; i++)
            so_far = fmaf(alpha, entries[i].term, so_far);
    } else {
#pragma unroll 1
        for (int i = 0; i < count; i++)
            so_far = fold_result(scatter, so_far, entries[i].term);
    }
    return so_far;
}

SB_DEVICE float start_of(const sb_scatter *scatter, uint32_t key) {
    return scatter->options.include_target ? sb_vec_read(scatter->type, scatter->target.data,
                                                         sb_numbered_offset(&scatter->target, key), 1)
                                           : identity_of(scatter);
}

SB_DEVICE void store_result(const sb_scatter *scatter, uint32_t key, uint32_t terms, float result) {
    if (scatter->options.reduction == SB_SCATTER_MEAN)
        result /= (float)(terms + scatter->options.include_target);
    sb_vec_write(scatter->type, scatter->target.data, sb_numbered_offset(&scatter->target, key), 1, result);
}

/* Lists the runs from `first_tile` on, less `taken` entries of the first. A barrier must follow. */
SB_DEVICE sb_share list_runs(const sb_buckets *plan, int bucket, uint32_t first_tile, uint32_t taken,
                             run_list *list) {
    uint32_t tile = first_tile + threadIdx.x, skipped = threadIdx.x == 0 ? taken : 0;
    sb_bucket_run run = sb_run_in(plan, tile, bucket);
    sb_share share = sb_share_of(run.count - skipped);
    list->ends[threadIdx.x] = share.start + share.count;
    list->origins[threadIdx.x] = tile * SB_TILE + run.start + skipped - share.start;
    return share;
}

SB_DEVICE int run_that_holds(const run_list *list, uint32_t item) {
    int run = 0;
    SB_UNROLL
    for (int step = SB_TILE_BLOCK / 2; step > 0; step /= 2)
        run += list->ends[run + step - 1] <= item ? step : 0;
    return run;
}

/* Chunk `number` of a key is complete, and joins the level above. So may that level's own chunk. */
SB_DEVICE void carry(const sb_buckets *plan, float *level, uint32_t number, float result) {
    const sb_scatter *scatter = &plan->locator.scatter;
    for (; number % CHUNK == 0; level += (size_t)plan->slots << plan->bucket_bits) {
        float complete = number > 0 ? *level : 0;
        *level = fold_result(scatter, identity_of(scatter), result);
        if (number == 0)
            return;
        result = complete;
        number = number / CHUNK - 1;
    }
    *level = fold_result(scatter, *level, result);
}

SB_DEVICE void load_batch(const sb_buckets *plan, const run_list *list, uint32_t count, sb_slotted *held) {
    if (sb_held_place(0) >= count)
        return;
    int run = run_that_holds(list, sb_held_place(0));
    uint32_t from[SB_HELD];
    SB_EACH_HELD(i) {
        uint32_t item = min(sb_held_place(i), count - 1);
        while (list->ends[run] <= item)
            run++;
        from[i] = list->origins[run] + item;
    }
    SB_EACH_HELD(i) {
        held[i] = plan->entries[from[i]];
    }
}

SB_DEVICE sb_share order_by_slot(const sb_buckets *plan, int shift, uint32_t count, const sb_slotted *held,
                                 batch *sorted) {
    int digits[SB_HELD];
    SB_EACH_HELD(i) {
        digits[i] = sb_held_place(i) < count ? (int)((held[i].slot >> shift) % SB_TILE_BLOCK) : SB_NO_DIGIT;
    }
    return sb_order_tile(held, digits, min(plan->slot_bits - shift, (int)SB_DIGIT_BITS), &sorted->tile);
}

/* Goes on from a batch that is in the order of the slots' first digit. */
SB_DEVICE void finish_sorting(const sb_buckets *plan, uint32_t count, sb_slotted *held, batch *sorted) {
#pragma unroll 1
    for (int shift = SB_DIGIT_BITS;; shift += SB_DIGIT_BITS) {
        SB_EACH_HELD(i) {
            held[i] = sorted->tile.entries[sb_held_place(i)];
        }
        if (shift >= plan->slot_bits)
            return;
        __syncthreads();
        order_by_slot(plan, shift, count, held, sorted);
    }
}

/* Returns how many segments there are. */
SB_DEVICE uint32_t list_heads(uint32_t count, const sb_slotted *held, batch *sorted) {
    unsigned heads[SB_HELD], in_warp = 0;
    SB_EACH_HELD(i) {
        uint32_t at = sb_held_place(i);
        bool is_head = at < count && (at == 0 || sorted->tile.entries[at - 1].slot != held[i].slot);
        heads[i] = __ballot_sync(SB_WHOLE_WARP, is_head);
        in_warp += __popc(heads[i]);
    }
    /* The last lane speaks for its warp, so that all its lanes get the warp's start. */
    sb_share share = sb_share_of(threadIdx.x % SB_WARP == SB_WARP - 1 ? in_warp : 0);
    SB_EACH_HELD(i) {
        if (heads[i] >> threadIdx.x % SB_WARP & 1)
            sorted->heads[share.start + sb_lanes_below(heads[i])] = (uint16_t)sb_held_place(i);
        share.start += __popc(heads[i]);
    }
    if (threadIdx.x == 0) {
        sorted->heads[share.total] = (uint16_t)count;
        sorted->whole_chunk_count = 0;
    }
    __syncthreads();
    return share.total;
}

/* Folds side by side the chunks that lie wholly in the batch, other than a key's first, and leaves each one's
 * result in the place of its first term. */
SB_DEVICE void fold_whole_chunks(const sb_scatter *scatter, const sb_key_state *states, uint32_t segments,
                                 batch *sorted) {
    sb_slotted *entries = sorted->tile.entries;
    bool found = false;
    for (uint32_t segment = threadIdx.x; segment < segments; segment += SB_TILE_BLOCK) {
        uint32_t at = sorted->heads[segment], end = sorted->heads[segment + 1];
        if (end - at < CHUNK)
            continue;
        uint32_t terms = states[entries[at].slot].terms;
        for (at += terms == 0 ? CHUNK : -terms % CHUNK; at + CHUNK <= end; at += CHUNK) {
            sorted->whole_chunks[atomicAdd(&sorted->whole_chunk_count, 1)] = (uint16_t)at;
            found = true;
        }
    }
    if (!__syncthreads_or(found))
        return;
    if (threadIdx.x < sorted->whole_chunk_count) {
        sb_slotted *chunk = entries + sorted->whole_chunks[threadIdx.x];
        chunk->term = fold_terms(scatter, identity_of(scatter), chunk, CHUNK);
    }
    __syncthreads();
}

SB_DEVICE void fold_segment(const sb_buckets *plan, int bucket, sb_key_state *states,
                            const sb_slotted *entries, int count) {
    const sb_scatter *scatter = &plan->locator.scatter;
    uint32_t slot = entries->slot, number = bucket * plan->slots + slot;
    sb_key_state state = states[slot];
    for (int taken; count > 0; count -= taken, entries += taken, state.terms += taken) {
        bool begins_chunk = state.terms > 0 && state.terms % CHUNK == 0;
        if (begins_chunk) {
            carry(plan, plan->upper + number, state.terms / CHUNK - 1, state.so_far);
            state.so_far = identity_of(scatter);
        }
        taken = min(count, (int)(CHUNK - state.terms % CHUNK));
        state.so_far = begins_chunk && taken == CHUNK ? entries->term
                                                      : fold_terms(scatter, state.so_far, entries, taken);
    }
    states[slot] = state;
}

/* Entries of several keys, one after another. Most need no more than a step of the fold. */
SB_DEVICE void walk_entries(const sb_buckets *plan, int bucket, sb_key_state *states,
                            const sb_slotted *entries, int count) {
    const sb_scatter *scatter = &plan->locator.scatter;
    const float alpha = (float)scatter->options.alpha;
#pragma unroll 1
    for (const sb_slotted *end = entries + count; entries < end; entries++) {
        sb_slotted entry = *entries;
        sb_key_state state = states[entry.slot];
        if (state.terms % CHUNK == 0 && state.terms > 0) {
            carry(plan, plan->upper + bucket * plan->slots + entry.slot, state.terms / CHUNK - 1,
                  state.so_far);
            state.so_far = identity_of(scatter);
        }
        states[entry.slot] = {state.terms + 1,
                              sb_vec_fold(scatter->options.reduction, alpha, state.so_far, entry.term)};
    }
}

SB_DEVICE void start_keys(const sb_buckets *plan, int bucket, sb_key_state *states) {
    const sb_scatter *scatter = &plan->locator.scatter;
#pragma unroll 4
    for (uint32_t slot = threadIdx.x; slot < plan->slots; slot += SB_TILE_BLOCK)
        states[slot] = {
            0, start_of(scatter, min(sb_key_in(plan, bucket, slot), (uint32_t)scatter->target.count - 1))};
}

SB_DEVICE void finish_key(const sb_buckets *plan, int bucket, uint32_t slot, sb_key_state state) {
    uint32_t number = bucket * plan->slots + slot;
    float *level = plan->upper + number;
    for (uint32_t results = state.terms; results > CHUNK; level += (size_t)plan->slots << plan->bucket_bits) {
        results = (results + CHUNK - 1) / CHUNK;
        carry(plan, level, results - 1, state.so_far);
        state.so_far = *level;
    }
    if (state.terms > 0)
        store_result(&plan->locator.scatter, sb_key_in(plan, bucket, slot), state.terms, state.so_far);
}

/* With the states in shared memory, a thread walks through all the slots that share its digit, if they have
 * few entries. That spares the rest of the sort. */
template <bool StatesAreNear>
SB_DEVICE void fold_batch(const sb_buckets *plan, int bucket, sb_key_state *states, uint32_t count,
                          const run_list *list, batch *sorted) {
    sb_slotted held[SB_HELD] = {}, *entries = sorted->tile.entries;
    load_batch(plan, list, count, held);
    sb_share of_digit = order_by_slot(plan, 0, count, held, sorted);
    if (StatesAreNear && !__syncthreads_or(of_digit.count > LONGEST_WALK))
        return walk_entries(plan, bucket, states, entries + of_digit.start, (int)of_digit.count);
    finish_sorting(plan, count, held, sorted);
    uint32_t segments = list_heads(count, held, sorted);
    fold_whole_chunks(&plan->locator.scatter, states, segments, sorted);
#pragma unroll 1
    for (uint32_t segment = threadIdx.x; segment < segments; segment += SB_TILE_BLOCK) {
        int head = sorted->heads[segment];
        fold_segment(plan, bucket, states, entries + head, sorted->heads[segment + 1] - head);
    }
}

template <bool StatesAreNear>
SB_DEVICE void fold_bucket(const sb_buckets *plan, int bucket, run_list *list, batch *sorted) {
    extern __shared__ sb_key_state near_states[];
    sb_key_state *states = StatesAreNear ? near_states : plan->states + bucket * plan->slots;
    start_keys(plan, bucket, states);
#pragma unroll 1
    for (uint32_t tile = 0, taken = 0; tile < plan->tiles;) {
        sb_share share = list_runs(plan, bucket, tile, taken, list);
        int whole_runs = __syncthreads_count(share.start + share.count <= SB_TILE);
        uint32_t count = min(share.total, (uint32_t)SB_TILE);
        tile += whole_runs;
        taken = whole_runs < SB_TILE_BLOCK ? SB_TILE - list->ends[whole_runs - 1] : 0;
        if (count > 0)
            fold_batch<StatesAreNear>(plan, bucket, states, count, list, sorted);
    }
    __syncthreads();
    for (uint32_t slot = threadIdx.x; slot < plan->slots; slot += SB_TILE_BLOCK)
        finish_key(plan, bucket, slot, states[slot]);
}

/* The chunk that begins at `item` of the list. It may go on into tiles past the list's last. */
SB_DEVICE float fold_hot_chunk(const sb_buckets *plan, int bucket, const run_list *list, uint32_t first_tile,
                               uint32_t item, float so_far) {
    int first_run = run_that_holds(list, item);
    uint32_t from = list->origins[first_run] + item, in_run = list->ends[first_run] - item, wanted = CHUNK;
    for (uint32_t tile = first_tile + first_run; wanted > 0 && tile < plan->tiles;) {
        uint32_t taken = min(in_run, wanted);
        sb_bucket_run next = sb_run_in(plan, ++tile, bucket);
        so_far = fold_terms(&plan->locator.scatter, so_far, plan->entries + from, (int)taken);
        wanted -= taken;
        from = tile * SB_TILE + next.start;
        in_run = next.count;
    }
    return so_far;
}

/* Other blocks have written the results, so they are read past this one's cache. */
SB_DEVICE float fold_levels(const sb_scatter *scatter, float *results, uint32_t count) {
    for (float *next = results + count; count > 1; count = (count + CHUNK - 1) / CHUNK) {
        for (uint32_t first = threadIdx.x * CHUNK; first < count; first += SB_TILE_BLOCK * CHUNK) {
            float so_far = identity_of(scatter);
#pragma unroll 8
            for (uint32_t at = first; at < min(first + CHUNK, count); at++)
                so_far = fold_result(scatter, so_far, __ldcg(results + at));
            next[first / CHUNK] = so_far;
        }
        __syncthreads();
        float *spent = results;
        results = next;
        next = spent;
    }
    return __ldcg(results);
}

/* The hot blocks are dealt out to the hot keys. The last of a key's blocks to end folds its upper levels. */
SB_DEVICE void fold_hot_key(const sb_buckets *plan, uint32_t block, run_list *list) {
    const sb_scatter *scatter = &plan->locator.scatter;
    __shared__ int place;
    bool is_used = threadIdx.x < SB_HOT_KEYS && plan->hot[threadIdx.x].key != scatter->target.count;
    sb_share used = sb_share_of(is_used);
    uint32_t keys = used.total;
    if (keys == 0)
        return;
    if (is_used && used.start == block % keys)
        place = threadIdx.x;
    __syncthreads();
    uint32_t part = block / keys, parts = (plan->hot_blocks - 1 - block % keys) / keys + 1;
    int bucket = (1 << plan->bucket_bits) + place;
    uint32_t key = plan->hot[place].key, terms = 0, chunk = part * SB_TILE_BLOCK + threadIdx.x;
    float *results = plan->hot_chunks + (size_t)place * plan->room_for_chunks;
#pragma unroll 1
    for (uint32_t tile = 0; tile < plan->tiles; tile += SB_TILE_BLOCK) {
        uint32_t listed = list_runs(plan, bucket, tile, 0, list).total;
        __syncthreads();
        for (; chunk < (terms + listed + CHUNK - 1) / CHUNK; chunk += parts * SB_TILE_BLOCK)
            results[chunk] = fold_hot_chunk(plan, bucket, list, tile, chunk * CHUNK - terms,
                                            chunk == 0 ? start_of(scatter, key) : identity_of(scatter));
        terms += listed;
    }
    __threadfence();
    __syncthreads();
    if (!__syncthreads_or(threadIdx.x == 0 && atomicAdd(&plan->hot[place].blocks_done, 1) == parts - 1))
        return;
    __threadfence();
    float result = fold_levels(scatter, results, (terms + CHUNK - 1) / CHUNK);
    if (threadIdx.x == 0)
        store_result(scatter, key, terms, result);
}

/* The hot blocks come first, as they end soonest. */
template <bool StatesAreNear>
static __global__ void __launch_bounds__(SB_TILE_BLOCK, 2)
    fold_buckets(const __grid_constant__ sb_buckets plan) {
    __shared__ run_list list;
    __shared__ batch sorted;
    if (blockIdx.x < plan.hot_blocks)
        fold_hot_key(&plan, blockIdx.x, &list);
    else
        fold_bucket<StatesAreNear>(&plan, (int)(blockIdx.x - plan.hot_blocks), &list, &sorted);
}

sb_status sb_buckets_fold(sb_call *call, const sb_buckets *plan, int most_shared_bytes) {
    enum { RESERVED_BYTES = 2048 };
    int room = most_shared_bytes - (int)(sizeof(run_list) + sizeof(batch)) - RESERVED_BYTES;
    int64_t bytes = plan->slots * sizeof(sb_key_state);
    unsigned blocks = plan->hot_blocks + (1 << plan->bucket_bits);
    if (bytes > room) {
        fold_buckets<false><<<blocks, SB_TILE_BLOCK, 0, sb_stream(call)>>>(*plan);
        return SB_OK;
    }
    SB_TRY(sb_cuda_status(
        call, cudaFuncSetAttribute(fold_buckets<true>, cudaFuncAttributeMaxDynamicSharedMemorySize, room)));
    fold_buckets<true><<<blocks, SB_TILE_BLOCK, bytes, sb_stream(call)>>>(*plan);
    return SB_OK;
}
