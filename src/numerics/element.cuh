/* A dtype's elements on the GPU: loads and stores of one, or of several in one access. */
#ifndef SB_NUMERICS_ELEMENT_CUH
#define SB_NUMERICS_ELEMENT_CUH

#include <cuda_bf16.h>

#include "core/cuda.cuh"
#include "numerics/vector.h"

/* `stored` is an element in memory, and `real` is the working precision. */
template <sb_type Type> struct sb_element {
    typedef uint16_t stored;
    typedef float real;
};
template <> struct sb_element<SB_FLOAT32> {
    typedef float stored;
    typedef float real;
};
template <> struct sb_element<SB_FLOAT64> {
    typedef double stored;
    typedef double real;
};
template <sb_type Type> using sb_stored = typename sb_element<Type>::stored;
template <sb_type Type> using sb_real = typename sb_element<Type>::real;

template <typename Element, int Count> struct alignas(sizeof(Element) * Count) sb_pack {
    Element lane[Count];
};

/* Count elements from an address that is aligned to their joint size. */
template <sb_type Type, int Count>
SB_DEVICE void sb_read_pack(const sb_stored<Type> *from, sb_real<Type> *values) {
    sb_pack<sb_stored<Type>, Count> pack = *(const sb_pack<sb_stored<Type>, Count> *)from;
    SB_UNROLL
    for (int i = 0; i < Count; i++)
        if constexpr (Type == SB_FLOAT64)
            values[i] = pack.lane[i];
        else
            values[i] = sb_vec_read(Type, pack.lane, i, 1);
}

/* Two values rounded to a 16-bit type by the GPU itself. Its NaN is the greatest signed 16-bit number, so a
 * minimum turns that into ours. */
template <sb_type Type> SB_DEVICE uint32_t sb_narrow_pair(float low, float high) {
    if constexpr (Type == SB_FLOAT16) {
        __half2_raw pair = __floats2half2_rn(low, high);
        return __vmins2(pair.x | (uint32_t)pair.y << 16, SB_NAN_FLOAT16 * 0x10001u);
    } else {
        __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
        return __vmins2(pair.x | (uint32_t)pair.y << 16, SB_NAN_BFLOAT16 * 0x10001u);
    }
}

template <sb_type Type, int Count>
SB_DEVICE void sb_write_pack(sb_stored<Type> *to, const sb_real<Type> *values) {
    if constexpr (sizeof *to == 2 && Count == 1) {
        *to = (uint16_t)sb_narrow_pair<Type>(values[0], 0);
    } else if constexpr (sizeof *to == 2) {
        sb_pack<uint32_t, Count / 2> pairs;
        SB_UNROLL
        for (int i = 0; i < Count / 2; i++)
            pairs.lane[i] = sb_narrow_pair<Type>(values[2 * i], values[2 * i + 1]);
        *(sb_pack<uint32_t, Count / 2> *)to = pairs;
    } else {
        sb_pack<sb_stored<Type>, Count> pack;
        SB_UNROLL
        for (int i = 0; i < Count; i++)
            if constexpr (Type == SB_FLOAT64)
                pack.lane[i] = sb_canonical_double(values[i]);
            else
                pack.lane[i] = sb_vec_canonical(values[i]);
        *(sb_pack<sb_stored<Type>, Count> *)to = pack;
    }
}

/* Calls the template `function<Type>(...)` for a float dtype. */
#define SB_WITH_FLOAT_TYPE(type, function, ...)                   \
    ((type) == SB_FLOAT32    ? function<SB_FLOAT32>(__VA_ARGS__)  \
     : (type) == SB_BFLOAT16 ? function<SB_BFLOAT16>(__VA_ARGS__) \
     : (type) == SB_FLOAT16  ? function<SB_FLOAT16>(__VA_ARGS__)  \
                             : function<SB_FLOAT64>(__VA_ARGS__))

/* True if, along `dim`, the view can be moved in aligned packs of `count` elements. */
static inline bool sb_moves_in_packs(const sb_view *view, int dim, int count) {
    bool aligned = view->stride[dim] == 1 && view->shape[dim] % count == 0 &&
                   (uintptr_t)view->data % (uintptr_t)(count * view->element_size) == 0;
    for (int other = 0; other < view->rank; other++)
        aligned &= other == dim || view->stride[other] % count == 0;
    return aligned;
}

#endif
