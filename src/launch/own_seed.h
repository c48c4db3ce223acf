/* Whether a generator that existed before enable() had been seeded by the script, whose seeds must hold. */
#ifndef SB_LAUNCH_OWN_SEED_H
#define SB_LAUNCH_OWN_SEED_H

#include "core/base.h"

enum { SB_TWISTER_WORDS = 624 };

/* For Python's Mersenne Twister, which keeps no seed: entropy fills a key of 624 words, and a script's number
 * or string a short one. Sees through about 600,000 words drawn since. */
bool sb_twister_has_own_seed(const uint32_t state[SB_TWISTER_WORDS]);

/* For PyTorch, which keeps a 64-bit seed: entropy all but never fits 32 bits and a sign. */
bool sb_is_own_seed(uint64_t seed);

#endif
