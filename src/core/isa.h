#ifndef SB_CORE_ISA_H
#define SB_CORE_ISA_H

#include <samebits/context.h>
#include <samebits/status.h>

#include "core/base.h"

#define SB_ISA_COUNT (SB_ISA_NEON + 1)

const char *sb_isa_name(sb_isa isa);
bool sb_isa_available(sb_isa isa);

/* Turns SB_ISA_AUTO into a choice. Fails if the processor lacks what was asked for. */
sb_status sb_isa_resolve(sb_isa wanted, sb_isa *chosen);

/* A *_simd.c file is built once for each ISA, and names what it exports through SB_PER_ISA. */
#if defined(SB_BUILD_AVX512)
#define SB_PER_ISA(name) name##_avx512
#elif defined(SB_BUILD_AVX2)
#define SB_PER_ISA(name) name##_avx2
#elif defined(SB_BUILD_NEON)
#define SB_PER_ISA(name) name##_neon
#else
#define SB_PER_ISA(name) name##_portable
#endif

/* `sb_kernel SB_EACH_ISA(name);` declares them all, and SB_ISA_TABLE(name) lists them by sb_isa. */
#define SB_EACH_ISA(name) name##_portable, name##_avx2, name##_avx512, name##_neon
#if defined(__x86_64__)
#define SB_ISA_TABLE(name) \
    { [SB_ISA_PORTABLE] = name##_portable, [SB_ISA_AVX2] = name##_avx2, [SB_ISA_AVX512] = name##_avx512 }
#elif defined(__aarch64__)
#define SB_ISA_TABLE(name) \
    { [SB_ISA_PORTABLE] = name##_portable, [SB_ISA_NEON] = name##_neon }
#else
#define SB_ISA_TABLE(name) \
    { [SB_ISA_PORTABLE] = name##_portable }
#endif

#endif
