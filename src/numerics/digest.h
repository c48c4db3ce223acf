/* The tensor digest. The elements' bytes, in logical row-major order, are cut into blocks of 16, the last
 * padded with zeros. Block j goes through Philox4x32-7 under key j, and the results are added word by word
 * modulo 2^32, which needs no order. The dtype and the shape are further blocks, under keys from 2^63 on. */
#ifndef SB_NUMERICS_DIGEST_H
#define SB_NUMERICS_DIGEST_H

#include <stdio.h>

#include "core/view.h"
#include "numerics/philox.h"

#define SB_DIGEST_BLOCK_BYTES 16
#define SB_DIGEST_ROUNDS 7 /* the fewest at which Philox4x32 passes BigCrush */

SB_INLINE void sb_digest_merge(sb_bits128 *digest, sb_bits128 part) {
    SB_UNROLL
    for (int i = 0; i < 4; i++)
        digest->word[i] += part.word[i];
}

SB_INLINE void sb_digest_absorb(sb_bits128 *digest, sb_bits128 block, uint64_t position) {
    sb_digest_merge(digest, sb_philox_rounds(block, position, SB_DIGEST_ROUNDS));
}

SB_INLINE sb_bits128 sb_digest_of_header(const sb_view *view) {
    const uint64_t first_key = (uint64_t)1 << 63;
    sb_bits128 digest = {{0}}, header = {{view->dtype.code, view->dtype.bits, (uint32_t)view->rank, 0}};
    sb_digest_absorb(&digest, header, first_key);
    for (int dim = 0; dim < view->rank; dim++) {
        sb_bits128 size = {{(uint32_t)view->shape[dim], (uint32_t)(view->shape[dim] >> 32), 0, 0}};
        sb_digest_absorb(&digest, size, first_key + 1 + (uint64_t)dim);
    }
    return digest;
}

/* Folds the next of an ordered list of digests into a running one, which starts as zeros. */
SB_INLINE sb_bits128 sb_digest_chain(sb_bits128 running, sb_bits128 next) {
    sb_digest_merge(&next, sb_philox(running, UINT64_MAX));
    return next;
}

enum { SB_DIGEST_TEXT_SIZE = 33 };

static inline void sb_digest_to_text(sb_bits128 digest, char text[SB_DIGEST_TEXT_SIZE]) {
    snprintf(text, SB_DIGEST_TEXT_SIZE, "%08x%08x%08x%08x", digest.word[0], digest.word[1], digest.word[2],
             digest.word[3]);
}

#endif
