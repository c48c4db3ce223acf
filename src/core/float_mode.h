/* TensorFlow's and XLA's threads flush subnormals, and any program may change the rounding. So each task
 * switches to IEEE 754's defaults, and back when it is done. */
#ifndef SB_CORE_FLOAT_MODE_H
#define SB_CORE_FLOAT_MODE_H

#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

typedef uint32_t sb_float_mode;

static inline void sb_float_mode_set(sb_float_mode mode) {
    _mm_setcsr(mode);
}

static inline sb_float_mode sb_float_mode_enter(void) {
    sb_float_mode saved = _mm_getcsr();
    sb_float_mode_set(_MM_MASK_MASK);
    return saved;
}

#elif defined(__aarch64__)

typedef uint64_t sb_float_mode;

static inline void sb_float_mode_set(sb_float_mode mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

static inline sb_float_mode sb_float_mode_enter(void) {
    sb_float_mode saved;
    __asm__ volatile("mrs %0, fpcr" : "=r"(saved));
    sb_float_mode_set(0);
    return saved;
}

#else
#include <fenv.h>

typedef fenv_t sb_float_mode;

static inline void sb_float_mode_set(sb_float_mode mode) {
    fesetenv(&mode);
}

static inline sb_float_mode sb_float_mode_enter(void) {
    sb_float_mode saved;
    fegetenv(&saved);
    fesetenv(FE_DFL_ENV);
    return saved;
}

#endif

#endif
