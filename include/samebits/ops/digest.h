#ifndef SAMEBITS_OPS_DIGEST_H
#define SAMEBITS_OPS_DIGEST_H

#include "../context.h"
#include "../status.h"
#include "../tensor.h"

/* 128 bits that depend on the dtype, the shape, and every element's bits and logical position.
 * It tells runs apart; it is no defence against an adversary.
 *
 *   tensor  any dtype of 1, 2, 4, 8 or 16 bytes
 *   digest  contiguous int32[4] or uint32[4] */
SB_API sb_status sb_digest(sb_context *context, const sb_tensor *tensor, const sb_tensor *digest);

#endif
