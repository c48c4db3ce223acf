/* Small things that C and CUDA sources share. */
#ifndef SB_CORE_BASE_H
#define SB_CORE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* SB_INLINE functions compile for the host and, under nvcc, for the GPU too. */
#ifdef __CUDACC__
#define SB_INLINE static __host__ __device__ __forceinline__
#else
#define SB_INLINE static inline __attribute__((always_inline, unused))
#endif

#if defined(__CUDA_ARCH__)
#define SB_UNROLL _Pragma("unroll")
#elif defined(__CUDACC__)
#define SB_UNROLL
#else
#define SB_UNROLL _Pragma("GCC unroll 16")
#endif

#define SB_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { SB_CACHE_LINE = 64 }; /* bytes, on a CPU */

SB_INLINE int64_t sb_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

SB_INLINE int64_t sb_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

SB_INLINE int64_t sb_clamp(int64_t value, int64_t low, int64_t high) {
    return sb_max(low, sb_min(value, high));
}

SB_INLINE int64_t sb_ceil_div(int64_t a, int64_t b) {
    return (a + b - 1) / b;
}

#endif
