/* The numerics layer against independent oracles: libm in higher precision, and published vectors. */
#include <float.h>

#include "check.h"
#include "numerics/exp_log.h"
#include "numerics/philox.h"

/* The known answers that Random123 publishes for Philox4x32-10. */
static void test_philox(void) {
    static const struct {
        sb_bits128 counter;
        uint64_t key;
        sb_bits128 answer;
    } known[] = {{{{0, 0, 0, 0}}, 0, {{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}}},
                 {{{~0u, ~0u, ~0u, ~0u}}, UINT64_MAX, {{0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}}},
                 {{{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344}},
                  0x299f31d0a4093822,
                  {{0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}}}};
    for (size_t i = 0; i < SB_COUNT_OF(known); i++) {
        sb_bits128 answer = sb_philox(known[i].counter, known[i].key);
        CHECK(memcmp(&answer, &known[i].answer, sizeof answer) == 0);
    }
}

/* Every number of a 16-bit format, from its fields; and the rounding at and beside every midpoint. */
static void test_half_format(float (*widen)(uint16_t), uint16_t (*narrow)(float), int fraction_bits,
                             uint16_t nan) {
    int infinity = 0x7fff >> fraction_bits << fraction_bits, bias = (infinity >> fraction_bits) / 2;
    for (int half = 0; half < infinity; half++) {
        int exponent = half >> fraction_bits, fraction = half & ((1 << fraction_bits) - 1);
        double ulp = ldexp(1, (exponent ? exponent : 1) - bias - fraction_bits);
        float value = (float)(ulp * (fraction + (exponent ? 1 << fraction_bits : 0)));
        float midpoint = (float)(value + ulp / 2);
        CHECK(widen((uint16_t)half) == value && widen((uint16_t)(half | 0x8000)) == -value);
        CHECK(narrow(value) == half && narrow(-value) == (half | 0x8000));
        CHECK(narrow(nextafterf(midpoint, 0)) == half && narrow(nextafterf(midpoint, INFINITY)) == half + 1);
        CHECK(narrow(midpoint) == half + half % 2);
    }
    CHECK(widen((uint16_t)infinity) == INFINITY && narrow(INFINITY) == infinity);
    CHECK(isnan(widen((uint16_t)(infinity + 1))));
    CHECK(narrow(sb_float_from_bits(0xff800001)) == nan);
}

static bool is_close(long double got, long double exact, int digits, int min_exponent, long double largest) {
    if (isnan(exact) || exact == 0)
        return isnan(exact) ? isnan(got) : got == 0;
    if (fabsl(exact) > largest)
        return got == copysignl(INFINITY, exact);
    int exponent = (int)sb_max(ilogbl(exact) + 1, min_exponent);
    return fabsl(got - exact) <= 1.5L * ldexpl(1, exponent - digits);
}

static void check_floats(float x) {
    CHECK_THAT(is_close(sb_vec_exp(x), exp((double)x), FLT_MANT_DIG, FLT_MIN_EXP, FLT_MAX), "exp(%a)", x);
    CHECK_THAT(is_close(sb_vec_log(x), log((double)x), FLT_MANT_DIG, FLT_MIN_EXP, FLT_MAX), "log(%a)", x);
}

static void check_doubles(double x) {
    CHECK_THAT(is_close(sb_exp_double(x), expl(x), DBL_MANT_DIG, DBL_MIN_EXP, DBL_MAX), "exp(%a)", x);
    CHECK_THAT(is_close(sb_log_double(x), logl(x), DBL_MANT_DIG, DBL_MIN_EXP, DBL_MAX), "log(%a)", x);
}

static void test_exp_and_log(void) {
    static const float edges[] = {0, -0.0f, 1, INFINITY, -INFINITY, NAN, FLT_MAX, FLT_MIN, FLT_TRUE_MIN};
    for (size_t i = 0; i < SB_COUNT_OF(edges); i++) {
        check_floats(edges[i]);
        check_doubles(edges[i]);
    }
    CHECK(sb_vec_exp(0) == 1 && sb_exp_double(0) == 1);
    for (uint64_t bits = 0; bits <= UINT32_MAX; bits += 1021)
        check_floats(sb_float_from_bits((uint32_t)bits));
    sb_random random = {1, 0};
    for (int i = 0; i < 200000; i++) {
        double fraction = (double)(sb_random_bits(&random) >> 11) * 0x1p-53;
        check_doubles(sb_double_from_bits(sb_random_bits(&random)));
        check_doubles(1500 * fraction - 770);
        check_doubles(0.5 + 1.5 * fraction);
    }
}

int main(void) {
    test_philox();
    test_half_format(sb_from_float16, sb_to_float16, 10, SB_NAN_FLOAT16);
    test_half_format(sb_from_bfloat16, sb_to_bfloat16, 7, SB_NAN_BFLOAT16);
    test_exp_and_log();
    return check_summary();
}
