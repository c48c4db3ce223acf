#include "numerics/scatter/sort.cuh"

#include <cub/device/device_radix_sort.cuh>

/* With no scratch memory, CUB only says how much it needs. */
template <typename Number>
static cudaError_t sort(sb_call *call, const sb_scatter *scatter, sb_gpu_entries *entries) {
    cub::DoubleBuffer<Number> keys((Number *)entries->keys.data, (Number *)entries->spare_keys);
    cub::DoubleBuffer<Number> sources((Number *)entries->sources.data, (Number *)entries->spare_sources);
    cudaError_t error = cub::DeviceRadixSort::SortPairs(entries->scratch, entries->scratch_size, keys,
                                                        sources, (Number)scatter->entry_count, 0,
                                                        sb_scatter_key_bits(scatter), sb_stream(call));
    entries->keys.data = keys.Current();
    entries->sources.data = sources.Current();
    return error;
}

static sb_status sort_entries(sb_call *call, const sb_scatter *scatter, sb_gpu_entries *entries) {
    return sb_cuda_status(call,
                          (entries->keys.wide ? sort<uint64_t> : sort<uint32_t>)(call, scatter, entries));
}

sb_status sb_gpu_entries_take(sb_call *call, const sb_scatter *scatter, bool sorts, sb_gpu_entries *entries) {
    bool wide = sb_scatter_is_wide(scatter);
    size_t size = wide ? sizeof(uint64_t) : sizeof(uint32_t);
    *entries = sb_gpu_entries{{NULL, wide}, {NULL, wide}, NULL, NULL, NULL, 0, sorts};
    if (sorts) {
        SB_TRY(sort_entries(call, scatter, entries));
        entries->scratch = sb_workspace_take(call, (int64_t)entries->scratch_size, 1);
        entries->spare_keys = sb_workspace_take(call, scatter->entry_count, size);
        entries->spare_sources = sb_workspace_take(call, scatter->entry_count, size);
    }
    entries->keys.data = sb_workspace_take(call, scatter->entry_count, size);
    entries->sources.data = sb_workspace_take(call, scatter->entry_count, size);
    return SB_OK;
}

SB_DEVICE void set_number(sb_numbers numbers, int64_t at, int64_t value) {
    if (numbers.wide)
        ((int64_t *)numbers.data)[at] = value;
    else
        ((uint32_t *)numbers.data)[at] = (uint32_t)value;
}

static __global__ void locate_entries(const __grid_constant__ sb_scatter scatter, sb_numbers keys,
                                      sb_numbers sources, uint32_t *status_word, unsigned long long *counters,
                                      int counter_count) {
    SB_EACH_THREAD_ITEM(counter, counter_count) {
        counters[counter] = 0;
    }
    bool any_dropped = false;
    SB_EACH_THREAD_ITEM(entry, scatter.entry_count) {
        sb_offsets numbers = sb_scatter_locate(&scatter, entry);
        set_number(keys, entry, numbers.target);
        set_number(sources, entry, numbers.source);
        any_dropped |= numbers.target == scatter.target.count;
    }
    /* One store for a block, as the word may be across the bus. */
    if (__syncthreads_or(any_dropped) && threadIdx.x == 0 && sb_scatter_reports_drops(&scatter))
        *status_word = SB_BAD_INDEX;
}

sb_status sb_gpu_entries_fill(sb_call *call, const sb_scatter *scatter, sb_gpu_entries *entries,
                              unsigned long long *counters, int counter_count) {
    locate_entries<<<sb_grid_for_threads(scatter->entry_count), SB_BLOCK, 0, sb_stream(call)>>>(
        *scatter, entries->keys, entries->sources, call->status_word, counters, counter_count);
    return entries->sorts ? sort_entries(call, scatter, entries) : SB_OK;
}
