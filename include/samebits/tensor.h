#ifndef SAMEBITS_TENSOR_H
#define SAMEBITS_TENSOR_H

#include <stdint.h>

#define SB_MAX_RANK 8

/* DLPack's numbers. */
enum { SB_DEVICE_CPU = 1, SB_DEVICE_CUDA = 2, SB_DEVICE_CUDA_HOST = 3 };
enum { SB_CODE_INT = 0, SB_CODE_UINT = 1, SB_CODE_FLOAT = 2, SB_CODE_BFLOAT = 4, SB_CODE_BOOL = 6 };

typedef struct {
    int32_t type, id;
} sb_device;

typedef struct {
    uint8_t code, bits;
    uint16_t lanes; /* 1 */
} sb_dtype;

/* A view of the caller's memory, laid out as DLPack's DLTensor: a pointer to one may be cast to the other.
 * The first element must be aligned to its own size, or to 8 bytes if it is larger. */
typedef struct {
    void *data;
    sb_device device;
    int32_t ndim;
    sb_dtype dtype;
    const int64_t *shape;
    const int64_t *strides; /* in elements, of any sign; NULL for row-major */
    uint64_t byte_offset;
} sb_tensor;

#endif
