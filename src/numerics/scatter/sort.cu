#include "numerics/scatter/sort.cuh"

#include <cub/device/device_radix_sort.cuh>

#include "numerics/scatter/locate.cuh"
#include "numerics/scatter/short_sort.cuh"

/* With no scratch memory, CUB only says how much it needs. */
template <typename Number> static cudaError_t sort(sb_call *call, sb_gpu_entries *entries) {
    cub::DoubleBuffer<Number> keys((Number *)entries->keys.data, (Number *)entries->spare_keys);
    cub::DoubleBuffer<Number> sources((Number *)entries->sources.data, (Number *)entries->spare_sources);
    cudaError_t error = cub::DeviceRadixSort::SortPairs(entries->scratch, entries->scratch_size, keys,
                                                        sources, (Number)entries->count, 0,
                                                        sb_key_bits(entries->key_count), sb_stream(call));
    entries->keys.data = keys.Current();
    entries->sources.data = sources.Current();
    entries->spare_keys = keys.Alternate();
    entries->spare_sources = sources.Alternate();
    return error;
}

static sb_status sort_with_cub(sb_call *call, sb_gpu_entries *entries) {
    return sb_cuda_status(call, (entries->keys.wide ? sort<uint64_t> : sort<uint32_t>)(call, entries));
}

static sb_status sort_entries(sb_call *call, sb_gpu_entries *entries, bool is_counted) {
    if (!sb_sort_is_short(entries))
        return sort_with_cub(call, entries);
    sb_short_sort_run(call, entries, is_counted);
    return SB_OK;
}

sb_status sb_gpu_entries_sort(sb_call *call, sb_gpu_entries *entries) {
    return sort_entries(call, entries, false);
}

sb_status sb_gpu_entries_take(sb_call *call, sb_gpu_entries *entries) {
    size_t size = entries->keys.wide ? sizeof(uint64_t) : sizeof(uint32_t);
    if (entries->sorts) {
        if (sb_sort_is_short(entries))
            entries->scratch_size = sb_short_sort_bytes(entries);
        else
            SB_TRY(sort_with_cub(call, entries));
        entries->scratch = sb_workspace_take(call, (int64_t)entries->scratch_size, 1);
        entries->spare_keys = sb_workspace_take(call, entries->count, size);
        entries->spare_sources = sb_workspace_take(call, entries->count, size);
    }
    entries->keys.data = sb_workspace_take(call, entries->count, size);
    entries->sources.data = sb_workspace_take(call, entries->count, size);
    return SB_OK;
}

typedef struct {
    sb_locator locator;
    sb_numbers keys, sources;
    bool sorts_terms;
    sb_short_sort sort;
    unsigned long long *counters;
    int counter_count;
} locating;

SB_DEVICE void clear_counters(const locating *job) {
    SB_EACH_THREAD_ITEM(counter, job->counter_count) {
        job->counters[counter] = 0;
    }
}

static __global__ void locate_wide_entries(const __grid_constant__ locating job) {
    const sb_scatter *scatter = &job.locator.scatter;
    bool any_dropped = false;
    SB_EACH_THREAD_ITEM(entry, scatter->entry_count) {
        sb_offsets numbers = sb_scatter_locate(scatter, entry);
        sb_set_number(job.keys, entry, numbers.target);
        sb_set_number(job.sources, entry, numbers.source);
        any_dropped |= numbers.target == scatter->target.count;
    }
    clear_counters(&job);
    sb_report_drops(&job.locator, any_dropped);
}

static __global__ void __launch_bounds__(SB_TILE_BLOCK, 2)
    locate_entries(const __grid_constant__ locating job) {
    uint32_t keys[SB_HELD], sources[SB_HELD];
    sb_report_drops(&job.locator, sb_locate_tile(&job.locator, blockIdx.x, job.sorts_terms, keys, sources));
    SB_EACH_HELD(i) {
        uint32_t entry = blockIdx.x * SB_TILE + sb_held_place(i);
        if (entry < job.locator.scatter.entry_count) {
            ((uint32_t *)job.keys.data)[entry] = keys[i];
            ((uint32_t *)job.sources.data)[entry] = sources[i];
        }
    }
    clear_counters(&job);
    if (job.sort.counts)
        sb_short_sort_count(&job.sort, keys);
}

sb_status sb_gpu_entries_fill(sb_call *call, const sb_scatter *scatter, sb_gpu_entries *entries,
                              unsigned long long *counters, int counter_count) {
    locating job = {
        sb_locator_of(call, scatter), entries->keys, entries->sources, sb_scatter_sorts_terms(scatter),
        sb_short_sort_of(entries),    counters,      counter_count};
    int64_t count = scatter->entry_count;
    if (entries->keys.wide)
        locate_wide_entries<<<sb_grid_for_threads(count), SB_BLOCK, 0, sb_stream(call)>>>(job);
    else
        locate_entries<<<sb_grid(sb_ceil_div(count, SB_TILE)), SB_TILE_BLOCK, 0, sb_stream(call)>>>(job);
    return entries->sorts ? sort_entries(call, entries, true) : SB_OK;
}
