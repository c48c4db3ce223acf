#include "ops/selftest/sample.h"

#include <string.h>

#include "core/float_mode.h"
#include "numerics/real.h"

sb_type sb_draw_float_type(sb_random *random) {
    return (sb_type)SB_DRAW(random, SB_FLOAT32, SB_FLOAT32, SB_FLOAT32, SB_BFLOAT16, SB_FLOAT16, SB_FLOAT64);
}

sb_fill sb_draw_value_fill(sb_random *random) {
    return sb_draw_one_in(random, 4) ? (sb_fill)SB_DRAW(random, SB_FILL_TINY, SB_FILL_SPECIALS)
                                     : SB_FILL_VALUES;
}

int64_t sb_draw_size(sb_random *random, int64_t most) {
    most = sb_max(most, 1);
    int powers = 64 - __builtin_clzll((uint64_t)most);
    int64_t power = (int64_t)1 << sb_random_below(random, powers);
    int64_t beyond =
        sb_draw_one_in(random, 3) ? sb_random_below(random, power) : SB_DRAW(random, -1, 0, 0, 1);
    return sb_clamp(power + beyond, 1, most);
}

/* Built from integers, so that no rounding mode or library can change a sample. */
static uint64_t float_bits(sb_dtype dtype, sb_fill fill, sb_bits128 random) {
    int fraction_bits = dtype.bits == 64 ? 52 : dtype.bits == 32 ? 23 : dtype.code == SB_CODE_BFLOAT ? 7 : 10;
    uint64_t infinite = ((uint64_t)1 << (dtype.bits - 1 - fraction_bits)) - 1, bias = infinite / 2;
    uint64_t all_ones = ((uint64_t)1 << fraction_bits) - 1;
    uint64_t fraction = ((uint64_t)random.word[1] << 32 | random.word[0]) & all_ones;
    uint64_t negative = random.word[2] & 1, choice = random.word[2] >> 1, exponent = bias - 6 + choice % 9;
    if (fill == SB_FILL_POSITIVE) {
        negative = 0;
        exponent = bias - 6 + choice % 6;
    } else if (fill == SB_FILL_NEAR_ONE) {
        exponent = bias - choice % 2;
        fraction = exponent == bias ? fraction >> 4 : all_ones - (fraction >> 3);
    } else if (fill == SB_FILL_TINY) {
        exponent = choice % 3;
    } else if (fill == SB_FILL_SPECIALS && random.word[3] % 64 == 0) {
        exponent = (uint64_t[]){0, infinite - 1, infinite}[choice % 3];
        fraction = choice % 2 ? fraction : 0;
    }
    return negative << (dtype.bits - 1) | exponent << fraction_bits | fraction;
}

/* Not inlined, so that no arithmetic moves out from under the caller's floating-point mode. */
static __attribute__((noinline)) void store_custom(const sb_sample_tensor *tensor, int64_t position,
                                                   sb_bits128 random, void *element) {
    double value = tensor->value(tensor, position, random);
    sb_type type = sb_type_of(tensor->dtype);
    if (sb_is_float(type)) {
        sb_real_store(type, element, 0, value);
        return;
    }
    int64_t integer = (int64_t)value;
    memcpy(element, &integer, tensor->dtype.bits / 8);
}

void sb_sample_element(const sb_sample_tensor *tensor, uint64_t key, int64_t position, void *element) {
    sb_bits128 random = sb_philox((sb_bits128){{(uint32_t)position, (uint32_t)(position >> 32), 1, 0}}, key);
    size_t size = tensor->dtype.bits / 8;
    if (tensor->fill == SB_FILL_BITS || tensor->fill == SB_FILL_OUTPUT) {
        memcpy(element, &random, size);
    } else if (tensor->fill == SB_FILL_INDICES || tensor->fill == SB_FILL_SKEWED_INDICES) {
        int64_t above = random.word[0] % sb_max(tensor->high - tensor->low, 1);
        int64_t index =
            tensor->low + (tensor->fill == SB_FILL_INDICES ? above : above >> random.word[1] % 16);
        memcpy(element, &index, size);
    } else if (tensor->fill == SB_FILL_CUSTOM) {
        sb_float_mode saved = sb_float_mode_enter();
        store_custom(tensor, position, random, element);
        sb_float_mode_set(saved);
    } else {
        uint64_t bits = float_bits(tensor->dtype, tensor->fill, random);
        memcpy(element, &bits, size);
    }
}
