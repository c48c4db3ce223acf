/* SB_SCATTER_ASSIGN on the GPU. The last entry with a key stays. It is found by an integer maximum for each
 * key or, where keys far outnumber entries, by a stable sort. */
#include "core/divisor.cuh"
#include "numerics/scatter/sort.cuh"

/* A run is copied in pieces of a power of two bytes: parts of an element, or several that lie side by side.
 */
typedef struct {
    sb_scatter scatter;
    sb_numbers keys, sources;
    sb_divisor pieces_in_run, entries;
    int pieces_in_step; /* above 1 only where a piece is smaller than an element */
    sb_offsets step_bytes;
    const uint32_t *winners; /* for each key; NULL if the entries are sorted, or have no rivals */
} copy_plan;

/* From the last entry back, so that most entries of a hot key see that they have lost, and need no atomic. */
static __global__ void find_winners(const uint32_t *keys, int64_t count, uint32_t *winners) {
    SB_EACH_THREAD_ITEM(item, count) {
        uint32_t entry = (uint32_t)(count - 1 - item), *winner = &winners[keys[entry]];
        if (__ldcg(winner) < entry)
            atomicMax(winner, entry);
    }
}

SB_DEVICE bool has_lost(const copy_plan *plan, int64_t at, int64_t key) {
    if (plan->winners)
        return __ldg(plan->winners + key) != at;
    return at + 1 < plan->scatter.entry_count && sb_number_at(plan->keys, at + 1) == key;
}

/* Without rivals the entries are not sorted, and those that share a key write the same bytes. */
template <typename Piece> static __global__ void copy_pieces(const __grid_constant__ copy_plan plan) {
    const sb_scatter *scatter = &plan.scatter;
    SB_EACH_THREAD_ITEM(item, scatter->run_count * scatter->entry_count * plan.pieces_in_run.value) {
        int64_t run = item, piece = sb_split_off(&run, &plan.pieces_in_run),
                at = sb_split_off(&run, &plan.entries);
        int64_t key = sb_number_at(plan.keys, at);
        if (key == scatter->target.count || has_lost(&plan, at, key))
            continue;
        sb_offsets offsets = sb_walk_offsets(&scatter->runs, run);
        offsets.source += sb_numbered_offset(&scatter->source, sb_number_at(plan.sources, at));
        offsets.target += sb_numbered_offset(&scatter->target, key);
        int64_t steps = plan.pieces_in_step == 2 ? piece / 2 : piece,
                within = piece - steps * plan.pieces_in_step;
        const char *from = scatter->source.data + offsets.source * scatter->element_size;
        char *to = scatter->target.data + offsets.target * scatter->element_size;
        ((Piece *)(to + steps * plan.step_bytes.target))[within] =
            ((const Piece *)(from + steps * plan.step_bytes.source))[within];
    }
}

sb_status sb_scatter_assign_cuda(sb_call *call, const sb_scatter *scatter) {
    enum { MOST_KEYS_FOR_ENTRY = 4 };
    int64_t count = scatter->entry_count, keys = scatter->target.count;
    bool wide = sb_scatter_is_wide(scatter),
         compares = scatter->has_rivals && !wide && keys <= MOST_KEYS_FOR_ENTRY * count;
    sb_gpu_entries entries = sb_gpu_entries_of(count, keys, wide, scatter->has_rivals && !compares);
    SB_TRY(sb_gpu_entries_take(call, &entries));
    uint32_t *winners = compares ? (uint32_t *)sb_workspace_take(call, keys + 1, sizeof *winners) : NULL;
    SB_TRY(sb_workspace_ready(call));
    SB_TRY(sb_gpu_entries_fill(call, scatter, &entries, NULL, 0));
    if (winners) {
        SB_TRY(
            sb_cuda_status(call, cudaMemsetAsync(winners, 0, (keys + 1) * sizeof *winners, sb_stream(call))));
        find_winners<<<sb_grid_for_threads(count), SB_BLOCK, 0, sb_stream(call)>>>(
            (const uint32_t *)entries.keys.data, count, winners);
    }

    int64_t size = scatter->element_size, piece = sb_scatter_alignment(scatter);
    int64_t pieces = scatter->width * size / piece;
    copy_plan plan = {
        *scatter,
        entries.keys,
        entries.sources,
        sb_divisor_of(pieces),
        sb_divisor_of(scatter->entry_count),
        (int)sb_max(size / piece, 1),
        {scatter->step.source * sb_max(size, piece), scatter->step.target * sb_max(size, piece)},
        winners};
    auto kernel = piece == 16  ? copy_pieces<uint4>
                  : piece == 8 ? copy_pieces<uint64_t>
                  : piece == 4 ? copy_pieces<uint32_t>
                  : piece == 2 ? copy_pieces<uint16_t>
                               : copy_pieces<uint8_t>;
    kernel<<<sb_grid_for_threads(scatter->run_count * scatter->entry_count * pieces), SB_BLOCK, 0,
             sb_stream(call)>>>(plan);
    return SB_OK;
}
