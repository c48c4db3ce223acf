/* TensorFlow's C interface for ops and kernels, looked up in the TensorFlow that is loaded. Each function
 * keeps TensorFlow's name, less the prefix: TF_GetInput is sb_tf.GetInput. */
#ifndef SB_BIND_TENSORFLOW_API_H
#define SB_BIND_TENSORFLOW_API_H

#include "core/view.h"

typedef struct TF_Status TF_Status;
typedef struct TF_Tensor TF_Tensor;
typedef struct TF_KernelBuilder TF_KernelBuilder;
typedef struct TF_OpKernelConstruction TF_OpKernelConstruction;
typedef struct TF_OpKernelContext TF_OpKernelContext;
typedef struct TF_OpDefinitionBuilder TF_OpDefinitionBuilder;
typedef struct TF_ShapeInferenceContext TF_ShapeInferenceContext;
typedef struct TF_ShapeHandle TF_ShapeHandle;

typedef enum { TF_OK = 0, TF_INVALID_ARGUMENT = 3, TF_RESOURCE_EXHAUSTED = 8 } TF_Code;

typedef enum {
    TF_FLOAT = 1,
    TF_DOUBLE = 2,
    TF_INT32 = 3,
    TF_UINT8 = 4,
    TF_INT16 = 5,
    TF_INT8 = 6,
    TF_COMPLEX64 = 8,
    TF_INT64 = 9,
    TF_BOOL = 10,
    TF_BFLOAT16 = 14,
    TF_UINT16 = 17,
    TF_COMPLEX128 = 18,
    TF_HALF = 19,
    TF_UINT32 = 22,
    TF_UINT64 = 23
} TF_DataType;

typedef struct {
    const char *chars;
    size_t length;
} TF_StringView;

/* clang-format off */
#define SB_TF_FUNCTIONS(F) \
    F(TF_Status *, NewStatus, void) \
    F(void, DeleteStatus, TF_Status *) \
    F(void, SetStatus, TF_Status *, TF_Code, const char *message) \
    F(TF_Code, GetCode, const TF_Status *) \
    F(const char *, Message, const TF_Status *) \
    \
    F(TF_DataType, TensorType, const TF_Tensor *) \
    F(int, NumDims, const TF_Tensor *) \
    F(int64_t, Dim, const TF_Tensor *, int dim) \
    F(size_t, TensorByteSize, const TF_Tensor *) \
    F(void *, TensorData, const TF_Tensor *) \
    F(void, DeleteTensor, TF_Tensor *) \
    \
    F(TF_OpDefinitionBuilder *, NewOpDefinitionBuilder, const char *op) \
    F(void, OpDefinitionBuilderAddInput, TF_OpDefinitionBuilder *, const char *spec) \
    F(void, OpDefinitionBuilderAddOutput, TF_OpDefinitionBuilder *, const char *spec) \
    F(void, OpDefinitionBuilderAddAttr, TF_OpDefinitionBuilder *, const char *spec) \
    F(void, OpDefinitionBuilderSetShapeInferenceFunction, TF_OpDefinitionBuilder *, \
      void (*)(TF_ShapeInferenceContext *, TF_Status *)) \
    F(void, RegisterOpDefinition, TF_OpDefinitionBuilder *, TF_Status *) \
    F(TF_ShapeHandle *, NewShapeHandle, void) \
    F(void, DeleteShapeHandle, TF_ShapeHandle *) \
    F(int64_t, ShapeInferenceContextNumInputs, TF_ShapeInferenceContext *) \
    F(void, ShapeInferenceContextGetInput, TF_ShapeInferenceContext *, int, TF_ShapeHandle *, TF_Status *) \
    F(void, ShapeInferenceContextSetOutput, TF_ShapeInferenceContext *, int, TF_ShapeHandle *, TF_Status *) \
    \
    F(TF_KernelBuilder *, NewKernelBuilder, const char *op, const char *device, \
      void *(*create)(TF_OpKernelConstruction *), void (*compute)(void *, TF_OpKernelContext *), \
      void (*destroy)(void *)) \
    F(void, KernelBuilder_TypeConstraint, TF_KernelBuilder *, const char *attribute, TF_DataType, \
      TF_Status *) \
    F(void, KernelBuilder_Priority, TF_KernelBuilder *, int32_t) \
    F(void, KernelBuilder_Label, TF_KernelBuilder *, const char *) \
    F(void, RegisterKernelBuilder, const char *name, TF_KernelBuilder *, TF_Status *) \
    F(void, DeleteKernelBuilder, TF_KernelBuilder *) \
    \
    F(TF_StringView, OpKernelConstruction_GetName, TF_OpKernelConstruction *) \
    F(bool, OpKernelConstruction_HasAttr, TF_OpKernelConstruction *, const char *, TF_Status *) \
    F(void, OpKernelConstruction_GetAttrSize, TF_OpKernelConstruction *, const char *, int32_t *list_size, \
      int32_t *total_size, TF_Status *) \
    F(void, OpKernelConstruction_GetAttrBool, TF_OpKernelConstruction *, const char *, unsigned char *, \
      TF_Status *) \
    F(void, OpKernelConstruction_GetAttrInt64, TF_OpKernelConstruction *, const char *, int64_t *, \
      TF_Status *) \
    F(void, OpKernelConstruction_GetAttrFloat, TF_OpKernelConstruction *, const char *, float *, \
      TF_Status *) \
    /* Writes no final zero. */ \
    F(void, OpKernelConstruction_GetAttrString, TF_OpKernelConstruction *, const char *, char *, \
      size_t capacity, TF_Status *) \
    F(void, OpKernelConstruction_GetAttrInt64List, TF_OpKernelConstruction *, const char *, int64_t *, \
      int capacity, TF_Status *) \
    F(void, OpKernelConstruction_Failure, TF_OpKernelConstruction *, TF_Status *) \
    \
    F(int, NumInputs, TF_OpKernelContext *) \
    F(void, GetInput, TF_OpKernelContext *, int, TF_Tensor **, TF_Status *) \
    F(void, SetOutput, TF_OpKernelContext *, int, const TF_Tensor *, TF_Status *) \
    F(TF_DataType, ExpectedOutputDataType, TF_OpKernelContext *, int) \
    F(TF_Tensor *, AllocateOutput, TF_OpKernelContext *, int, TF_DataType, const int64_t *shape, int rank, \
      size_t bytes, TF_Status *) \
    F(TF_Tensor *, ForwardInputOrAllocateOutput, TF_OpKernelContext *, const int *inputs, int input_count, \
      int output, const int64_t *shape, int rank, int *forwarded, TF_Status *) \
    F(void, OpKernelContext_Failure, TF_OpKernelContext *, TF_Status *)
/* clang-format on */

typedef struct {
#define SB_TF_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);
    SB_TF_FUNCTIONS(SB_TF_MEMBER)
#undef SB_TF_MEMBER
} sb_tf_functions;

extern sb_tf_functions sb_tf;

/* Fills sb_tf, once TensorFlow has been imported. Each extension module has a table of its own. */
sb_status sb_tf_load(void);

/* SB_OK, or a failure with TensorFlow's message. */
sb_status sb_tf_check(const TF_Status *status);

/* Has no bits for a type that is not made of plain numbers, such as a string, a resource or a variant. */
sb_dtype sb_tf_dtype(TF_DataType type);

#endif
