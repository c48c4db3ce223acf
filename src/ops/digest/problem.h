#ifndef SB_OPS_DIGEST_PROBLEM_H
#define SB_OPS_DIGEST_PROBLEM_H

#include <string.h>

#include "core/walk.h"
#include "numerics/digest.h"

typedef struct {
    const char *data;
    sb_walk elements;
    int element_size;
    int64_t bytes;
    sb_bits128 of_header;
    uint32_t *digest;
} sb_digest_problem;

SB_INLINE bool sb_digest_is_contiguous(const sb_digest_problem *problem) {
    const sb_walk *walk = &problem->elements;
    return walk->rank == 0 || (walk->rank == 1 && walk->stride[0].source == 1);
}

/* Collects one block from a tensor of any layout. */
SB_INLINE sb_bits128 sb_digest_collect(const sb_digest_problem *problem, int64_t block) {
    int size = problem->element_size;
    int64_t begin = block * SB_DIGEST_BLOCK_BYTES, position = block * (SB_DIGEST_BLOCK_BYTES / size);
    uint64_t low = 0, high = 0;
    for (int byte = 0; byte < SB_DIGEST_BLOCK_BYTES && begin + byte < problem->bytes; byte += size) {
        const void *element = problem->data + sb_walk_offsets(&problem->elements, position++).source * size;
        uint64_t bits = size == 1   ? *(const uint8_t *)element
                        : size == 2 ? *(const uint16_t *)element
                        : size == 4 ? *(const uint32_t *)element
                                    : *(const uint64_t *)element;
        if (byte < 8)
            low |= bits << 8 * byte;
        else
            high |= bits << 8 * (byte - 8);
        if (size == SB_DIGEST_BLOCK_BYTES)
            high = ((const uint64_t *)element)[1];
    }
    sb_bits128 words = {{(uint32_t)low, (uint32_t)(low >> 32), (uint32_t)high, (uint32_t)(high >> 32)}};
    return words;
}

#endif
