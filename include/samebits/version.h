#ifndef SAMEBITS_VERSION_H
#define SAMEBITS_VERSION_H

#include "status.h"

#define SB_VERSION "0.1.0"

/* Covers every op's bits, the digest and the derivation of random streams. */
#define SB_NUMERICS_VERSION 1

/* The same two, of the library that is loaded. */
SB_API const char *sb_version(void);
SB_API int sb_numerics_version(void);

#endif
