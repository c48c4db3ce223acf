#include "numerics/scatter/short_sort.cuh"

#include <utility>

SB_DEVICE void load_tile(const uint32_t *numbers, uint32_t count, uint32_t *held) {
    SB_EACH_HELD(i) {
        held[i] = numbers[min(blockIdx.x * SB_TILE + sb_held_place(i), count - 1)];
    }
}

static __global__ void __launch_bounds__(SB_TILE_BLOCK)
    count_digits(const __grid_constant__ sb_short_sort sort, const uint32_t *keys) {
    uint32_t held[SB_HELD];
    load_tile(keys, sort.count, held);
    sb_short_sort_count(&sort, held);
}

/* Where the block's entries with the thread's digit go. */
SB_DEVICE uint32_t start_of_digit(const sb_short_sort *sort, int pass) {
    uint32_t in_all = 0, in_earlier = 0;
    if (threadIdx.x < 1u << sort->bits) {
#pragma unroll 16
        for (uint32_t tile = 0; tile < gridDim.x; tile++) {
            uint32_t count = sb_counts_of(sort, pass, tile)[threadIdx.x];
            in_all += count;
            in_earlier += tile < blockIdx.x ? count : 0;
        }
    }
    return sb_share_of(in_all).start + in_earlier;
}

static __global__ void __launch_bounds__(SB_TILE_BLOCK)
    move_by_digit(const __grid_constant__ sb_short_sort sort, const __grid_constant__ sb_gpu_entries entries,
                  int pass) {
    __shared__ sb_ordered_tile<uint2> tile;
    __shared__ uint32_t origins[SB_TILE_BLOCK];
    uint32_t keys[SB_HELD], sources[SB_HELD];
    load_tile((const uint32_t *)entries.keys.data, sort.count, keys);
    load_tile((const uint32_t *)entries.sources.data, sort.count, sources);
    uint32_t start = start_of_digit(&sort, pass), count = sort.count - blockIdx.x * SB_TILE;
    uint2 held[SB_HELD];
    int digits[SB_HELD];
    SB_EACH_HELD(i) {
        held[i] = {keys[i], sources[i]};
        digits[i] = sb_held_place(i) < count ? sb_digit_of(&sort, pass, keys[i]) : SB_NO_DIGIT;
    }
    origins[threadIdx.x] = start - sb_order_tile(held, digits, sort.bits, &tile).start;
    __syncthreads();
    SB_EACH_HELD(i) {
        if (sb_held_place(i) >= count)
            continue;
        uint2 entry = tile.entries[sb_held_place(i)];
        uint32_t to = origins[sb_digit_of(&sort, pass, entry.x)] + sb_held_place(i);
        ((uint32_t *)entries.spare_keys)[to] = entry.x;
        ((uint32_t *)entries.spare_sources)[to] = entry.y;
        if (pass + 1 < sort.passes)
            atomicAdd(sb_counts_of(&sort, pass + 1, to / SB_TILE) + sb_digit_of(&sort, pass + 1, entry.x), 1);
    }
}

void sb_short_sort_run(const sb_call *call, sb_gpu_entries *entries, bool is_counted) {
    sb_short_sort sort = sb_short_sort_of(entries);
    unsigned tiles = sb_grid(sb_ceil_div(sort.count, SB_TILE));
    if (!is_counted)
        count_digits<<<tiles, SB_TILE_BLOCK, 0, sb_stream(call)>>>(sort,
                                                                   (const uint32_t *)entries->keys.data);
    for (int pass = 0; pass < sort.passes; pass++) {
        move_by_digit<<<tiles, SB_TILE_BLOCK, 0, sb_stream(call)>>>(sort, *entries, pass);
        std::swap(entries->keys.data, entries->spare_keys);
        std::swap(entries->sources.data, entries->spare_sources);
    }
}
