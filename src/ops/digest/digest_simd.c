#include "core/call.h"
#include "core/isa.h"
#include "core/parallel.h"
#include "ops/digest/problem.h"

/* Integers only, in a loop that the compiler vectorises for each ISA. */
static sb_bits128 digest_whole_blocks(const char *data, int64_t begin, int64_t end) {
    typedef uint32_t unaligned_word __attribute__((aligned(1), may_alias));
    sb_bits128 digest = {{0}};
    for (int64_t block = begin; block < end; block++) {
        const unaligned_word *words = (const unaligned_word *)(data + block * SB_DIGEST_BLOCK_BYTES);
        sb_digest_absorb(&digest, (sb_bits128){{words[0], words[1], words[2], words[3]}}, (uint64_t)block);
    }
    return digest;
}

static void digest_blocks(const void *work, int64_t begin, int64_t end) {
    const sb_digest_problem *problem = work;
    int64_t whole = sb_digest_is_contiguous(problem) ? problem->bytes / SB_DIGEST_BLOCK_BYTES : 0;
    whole = sb_clamp(whole, begin, end);
    sb_bits128 digest = digest_whole_blocks(problem->data, begin, whole);
    for (int64_t block = whole; block < end; block++)
        sb_digest_absorb(&digest, sb_digest_collect(problem, block), (uint64_t)block);
    for (int i = 0; i < 4; i++)
        __atomic_fetch_add(&problem->digest[i], digest.word[i], __ATOMIC_RELAXED);
}

sb_status SB_PER_ISA(sb_digest_simd)(sb_call *call, const void *untyped) {
    const sb_digest_problem *problem = untyped;
    memcpy(problem->digest, &problem->of_header, sizeof problem->of_header);
    sb_parallel_for(call->threads, sb_ceil_div(problem->bytes, SB_DIGEST_BLOCK_BYTES), 4, digest_blocks,
                    problem);
    return SB_OK;
}
