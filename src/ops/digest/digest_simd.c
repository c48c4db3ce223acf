#include "core/call.h"
#include "core/isa.h"
#include "core/parallel.h"
#include "numerics/vector.h"
#include "ops/digest/problem.h"

/* A group has a block for each lane. Groups are aligned, so that their keys share a high half. */
enum { GROUP_BLOCKS = SB_VEC_WIDTH, GROUP_BYTES = GROUP_BLOCKS * SB_DIGEST_BLOCK_BYTES };

SB_INLINE sb_words load_words(const void *from) {
    sb_words words;
    memcpy(&words, from, sizeof words);
    return words;
}

/* Word i of each block goes to words[i], by log2(width) perfect shuffles. */
SB_INLINE void load_group(const char *from, sb_words words[4]) {
    SB_UNROLL
    for (int i = 0; i < 4; i++)
        words[i] = load_words(from + (size_t)i * sizeof(sb_words));
#if SB_VEC_WIDTH > 1
    SB_UNROLL
    for (int pass = 1; pass < SB_VEC_WIDTH; pass *= 2) {
        sb_vec a = sb_vec_from_bits(words[0]), b = sb_vec_from_bits(words[1]);
        sb_vec c = sb_vec_from_bits(words[2]), d = sb_vec_from_bits(words[3]);
        words[0] = sb_vec_bits(sb_vec_zip_low(a, c));
        words[1] = sb_vec_bits(sb_vec_zip_high(a, c));
        words[2] = sb_vec_bits(sb_vec_zip_low(b, d));
        words[3] = sb_vec_bits(sb_vec_zip_high(b, d));
    }
#endif
}

/* sb_philox_rounds in every lane. Compilers do not find the widening multiply by themselves. */
SB_INLINE void permute_group(sb_words words[4], sb_words key_low, uint32_t key_high) {
    SB_UNROLL
    for (int round = 0; round < SB_DIGEST_ROUNDS; round++) {
        sb_words high_of_a, low_of_a = sb_words_multiply(words[0], SB_PHILOX_FACTOR_A, &high_of_a);
        sb_words high_of_c, low_of_c = sb_words_multiply(words[2], SB_PHILOX_FACTOR_C, &high_of_c);
        words[0] = sb_words_xor(high_of_c, sb_words_xor(words[1], key_low));
        words[1] = low_of_c;
        words[2] = sb_words_xor(high_of_a, sb_words_xor(words[3], sb_words_splat(key_high)));
        words[3] = low_of_a;
        key_low = sb_words_add(key_low, sb_words_splat(SB_PHILOX_KEY_STEP_LOW));
        key_high += SB_PHILOX_KEY_STEP_HIGH;
    }
}

static sb_bits128 digest_whole_groups(const char *data, int64_t begin, int64_t end) {
    uint32_t lanes[SB_VEC_WIDTH];
    for (uint32_t lane = 0; lane < SB_VEC_WIDTH; lane++)
        lanes[lane] = lane;
    sb_words lane_numbers = load_words(lanes), zero = sb_words_splat(0), sums[4] = {zero, zero, zero, zero};
    for (int64_t group = begin; group < end; group++) {
        int64_t key = group * GROUP_BLOCKS;
        sb_words words[4];
        load_group(data + group * GROUP_BYTES, words);
        permute_group(words, sb_words_add(sb_words_splat((uint32_t)key), lane_numbers),
                      (uint32_t)(key >> 32));
        SB_UNROLL
        for (int i = 0; i < 4; i++)
            sums[i] = sb_words_add(sums[i], words[i]);
    }
    sb_bits128 digest = {{0}};
    SB_UNROLL
    for (int i = 0; i < 4; i++) {
        memcpy(lanes, &sums[i], sizeof lanes);
        for (int lane = 0; lane < SB_VEC_WIDTH; lane++)
            digest.word[i] += lanes[lane];
    }
    return digest;
}

static void digest_groups(const void *work, int64_t begin, int64_t end) {
    const sb_digest_problem *problem = work;
    int64_t whole = sb_clamp(sb_digest_is_contiguous(problem) ? problem->bytes / GROUP_BYTES : 0, begin, end);
    int64_t end_block = sb_min(end * GROUP_BLOCKS, sb_ceil_div(problem->bytes, SB_DIGEST_BLOCK_BYTES));
    sb_bits128 digest = digest_whole_groups(problem->data, begin, whole);
    for (int64_t block = whole * GROUP_BLOCKS; block < end_block; block++)
        sb_digest_absorb(&digest, sb_digest_collect(problem, block), (uint64_t)block);
    for (int i = 0; i < 4; i++)
        __atomic_fetch_add(&problem->digest[i], digest.word[i], __ATOMIC_RELAXED);
}

sb_status SB_PER_ISA(sb_digest_simd)(sb_call *call, const void *untyped) {
    const sb_digest_problem *problem = untyped;
    memcpy(problem->digest, &problem->of_header, sizeof problem->of_header);
    sb_parallel_for(call->threads, sb_ceil_div(problem->bytes, GROUP_BYTES), GROUP_BYTES / 4, digest_groups,
                    problem);
    return SB_OK;
}
