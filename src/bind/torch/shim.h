/* PyTorch's stable C interface, looked up in the PyTorch that is loaded. */
#ifndef SB_BIND_TORCH_SHIM_H
#define SB_BIND_TORCH_SHIM_H

#include "core/view.h"

/* PyTorch 2.10: the layout of stack values that this folder is written for. */
#define SB_TORCH_ABI_VERSION ((uint64_t)2 << 56 | (uint64_t)10 << 48)

/* PyTorch's device numbers. */
enum { SB_TORCH_CPU, SB_TORCH_CUDA };

/* One slot of a boxed call's stack. The callee owns the arguments, and leaves its results from slot 0 on. */
typedef union {
    uint64_t bits;
    void *handle;
    int64_t integer;
    double real;
} sb_torch_value;

typedef void sb_torch_kernel(sb_torch_value *stack, uint64_t argument_count, uint64_t result_count);

typedef int32_t sb_torch_allocator(int64_t rank, const int64_t *shape, const int64_t *strides, int32_t dtype,
                                   int32_t device_type, int32_t device_index, void **tensor);

/* Those that return int32_t for nothing else return 0 on success. */
typedef struct {
    int32_t (*open_library)(const char *space, const char *key, const char *file, uint32_t line,
                            void **library);
    int32_t (*add_kernel)(void *library, const char *name, sb_torch_kernel *kernel, uint64_t version);
    int32_t (*close_library)(void *library);
    int32_t (*call_op)(const char *name, const char *overload, sb_torch_value *stack, uint64_t version);
    int32_t (*list_size)(void *list, size_t *size);
    int32_t (*list_item)(void *list, size_t index, uint64_t *item);
    int32_t (*delete_list)(void *list);
    int32_t (*new_string)(const char *text, size_t length, void **string);
    int32_t (*is_defined)(void *tensor, bool *is_defined);
    int32_t (*data)(void *tensor, void **data);
    int32_t (*rank)(void *tensor, int64_t *rank);
    int32_t (*shape)(void *tensor, const int64_t **shape);
    int32_t (*strides)(void *tensor, const int64_t **strides);
    int32_t (*dtype)(void *tensor, int32_t *dtype);
    int32_t (*device_type)(void *tensor, int32_t *type);
    int32_t (*device_index)(void *tensor, int32_t *index);
    int32_t (*delete_tensor)(void *tensor);
    sb_torch_allocator *empty, *empty_pinned;
    int32_t (*undefined_tensor)(void **tensor);
    int32_t (*part_of)(void *tensor, int64_t rank, const int64_t *shape, const int64_t *strides,
                       int64_t offset, void **part);
    int32_t (*copy)(void *to, void *from, int32_t non_blocking);
    int32_t (*zero)(void *tensor);
    int32_t (*threads)(uint32_t *count);
    int32_t (*dtypes[SB_OTHER_TYPE + 1])(void); /* the last is uint8 */
    /* Throws a RuntimeError, through the C frames: release everything first. */
    void (*check)(bool condition, const char *function, const char *file, uint32_t line, const char *message);
    /* From 2.13 on there is the first. Before, an optional's box came from C++'s `new`. */
    int32_t (*delete_value)(void *value);
    void (*operator_delete)(void *memory);
    int32_t (*stream)(int32_t device_index, void **stream); /* NULL in a PyTorch without CUDA */
} sb_torch_functions;

extern sb_torch_functions sb_torch;

/* Fills in sb_torch, at its first success. One thread at a time calls it. */
sb_status sb_torch_load(void);

#endif
