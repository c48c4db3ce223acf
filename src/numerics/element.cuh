/* A dtype's elements on the GPU: loads and stores of one, or of several in one access. */
#ifndef SB_NUMERICS_ELEMENT_CUH
#define SB_NUMERICS_ELEMENT_CUH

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

template <sb_type Type, int Count>
SB_DEVICE void sb_write_pack(sb_stored<Type> *to, const sb_real<Type> *values) {
    sb_pack<sb_stored<Type>, Count> pack;
    SB_UNROLL
    for (int i = 0; i < Count; i++)
        if constexpr (Type == SB_FLOAT64)
            pack.lane[i] = sb_canonical_double(values[i]);
        else
            sb_vec_write(Type, pack.lane, i, 1, values[i]);
    *(sb_pack<sb_stored<Type>, Count> *)to = pack;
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
