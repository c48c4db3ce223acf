/* Division by a number that the host knows, as a multiplication: a GPU has no integer divider. */
#ifndef SB_CORE_DIVISOR_CUH
#define SB_CORE_DIVISOR_CUH

#include "core/cuda.cuh"

typedef struct {
    int64_t value;
    uint32_t multiplier, shift;
} sb_divisor;

/* Granlund and Montgomery's round-up method, for dividends below 2^31. */
static inline sb_divisor sb_divisor_of(int64_t value) {
    sb_divisor divisor = {value, 0, 31};
    if (value > INT32_MAX)
        return divisor;
    for (divisor.shift = 0; (int64_t)1 << divisor.shift < value;)
        divisor.shift++;
    divisor.multiplier = (uint32_t)((((int64_t)1 << divisor.shift) - value) * ((int64_t)1 << 32) / value + 1);
    return divisor;
}

SB_DEVICE uint32_t sb_quotient(uint32_t below_2_31, const sb_divisor *divisor) {
    return (__umulhi(below_2_31, divisor->multiplier) + below_2_31) >> divisor->shift;
}

static __device__ __noinline__ int64_t sb_long_quotient(int64_t dividend, int64_t divisor) {
    return dividend / divisor;
}

/* Returns the remainder, and leaves the quotient in *number: the fastest coordinate of a position. */
SB_DEVICE int64_t sb_split_off(int64_t *number, const sb_divisor *divisor) {
    int64_t whole = *number;
    *number =
        whole <= INT32_MAX ? sb_quotient((uint32_t)whole, divisor) : sb_long_quotient(whole, divisor->value);
    return whole - *number * divisor->value;
}

#endif
