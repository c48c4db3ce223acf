#include "bind/torch/shim.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "core/status.h"

/* PyTorch 2.10: the layout of stack values that this file is written for. */
#define ABI_VERSION ((uint64_t)2 << 56 | (uint64_t)10 << 48)

/* Those that return int32_t for nothing else return 0 on success. PyTorch's device numbers are 0 and 1. */
enum { TORCH_CPU, TORCH_CUDA };
static struct {
    int32_t (*open_library)(const char *space, const char *key, const char *file, uint32_t line,
                            void **library);
    int32_t (*add_kernel)(void *library, const char *name, sb_torch_kernel *kernel, uint64_t version);
    int32_t (*close_library)(void *library);
    int32_t (*list_size)(void *list, size_t *size);
    int32_t (*list_item)(void *list, size_t index, uint64_t *item);
    int32_t (*delete_list)(void *list);
    int32_t (*data)(void *tensor, void **data);
    int32_t (*rank)(void *tensor, int64_t *rank);
    int32_t (*shape)(void *tensor, const int64_t **shape);
    int32_t (*strides)(void *tensor, const int64_t **strides);
    int32_t (*dtype)(void *tensor, int32_t *dtype);
    int32_t (*device_type)(void *tensor, int32_t *type);
    int32_t (*device_index)(void *tensor, int32_t *index);
    int32_t (*delete_tensor)(void *tensor);
    int32_t (*empty)(int64_t rank, const int64_t *shape, const int64_t *strides, int32_t dtype,
                     int32_t device_type, int32_t device_index, void **tensor);
    int32_t (*copy)(void *to, void *from, int32_t non_blocking);
    int32_t (*threads)(uint32_t *count);
    int32_t (*float_dtypes[SB_FLOAT64 + 1])(void);
    void (*check)(bool condition, const char *function, const char *file, uint32_t line, const char *message);
    /* From 2.13 on there is the first. Before, an optional's box came from C++'s `new`. */
    int32_t (*delete_value)(void *value);
    void (*operator_delete)(void *memory);
    int32_t (*stream)(int32_t device_index, void **stream);
} torch;

static sb_status look_up(const char *library, const char *name, void *function) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_NOLOAD), *symbol = handle ? dlsym(handle, name) : NULL;
    memcpy(function, &symbol, sizeof symbol);
    return symbol ? SB_OK : sb_fail(SB_UNSUPPORTED, "this PyTorch has no %s in %s", name, library);
}

static sb_status look_up_all(const char *key) {
    static const char core[] = "libtorch_cpu.so";
    static const struct {
        const char *name;
        void *function;
    } functions[] = {{"aoti_torch_library_init_impl", &torch.open_library},
                     {"torch_library_impl", &torch.add_kernel},
                     {"aoti_torch_delete_library_object", &torch.close_library},
                     {"torch_list_size", &torch.list_size},
                     {"torch_list_get_item", &torch.list_item},
                     {"torch_delete_list", &torch.delete_list},
                     {"torch_get_const_data_ptr", &torch.data},
                     {"aoti_torch_get_dim", &torch.rank},
                     {"aoti_torch_get_sizes", &torch.shape},
                     {"aoti_torch_get_strides", &torch.strides},
                     {"aoti_torch_get_dtype", &torch.dtype},
                     {"aoti_torch_get_device_type", &torch.device_type},
                     {"aoti_torch_get_device_index", &torch.device_index},
                     {"aoti_torch_delete_tensor_object", &torch.delete_tensor},
                     {"aoti_torch_empty_strided", &torch.empty},
                     {"aoti_torch_copy_", &torch.copy},
                     {"torch_get_num_threads", &torch.threads},
                     {"aoti_torch_dtype_float32", &torch.float_dtypes[SB_FLOAT32]},
                     {"aoti_torch_dtype_bfloat16", &torch.float_dtypes[SB_BFLOAT16]},
                     {"aoti_torch_dtype_float16", &torch.float_dtypes[SB_FLOAT16]},
                     {"aoti_torch_dtype_float64", &torch.float_dtypes[SB_FLOAT64]},
                     {"aoti_torch_check", &torch.check}};
    for (size_t i = 0; i < SB_COUNT_OF(functions); i++)
        SB_TRY(look_up(core, functions[i].name, functions[i].function));
    if (look_up(core, "torch_delete_stable_ivalue", &torch.delete_value) != SB_OK)
        SB_TRY(look_up(core, "_ZdlPv", &torch.operator_delete));
    if (strcmp(key, "CUDA") == 0)
        SB_TRY(look_up("libtorch_cuda.so", "aoti_torch_get_current_cuda_stream", &torch.stream));
    return SB_OK;
}

sb_status sb_torch_register(const sb_torch_override *overrides, const char *key, void **library) {
    SB_TRY(look_up_all(key));
    if (torch.open_library("aten", key, "samebits", 0, library))
        return sb_fail(SB_UNSUPPORTED, "PyTorch takes no kernels for %s", key);
    for (; overrides->name; overrides++)
        if (torch.add_kernel(*library, overrides->name, overrides->kernel, ABI_VERSION)) {
            torch.close_library(*library);
            return sb_fail(SB_UNSUPPORTED, "PyTorch refused a kernel for %s", overrides->name);
        }
    return SB_OK;
}

void sb_torch_unregister(void *library) {
    torch.close_library(library);
}

sb_status sb_torch_take_tensor(sb_torch_value value, sb_torch_tensor *tensor) {
    *tensor = (sb_torch_tensor){.handle = value.handle};
    sb_tensor *view = &tensor->view;
    int64_t rank;
    int32_t device_type;
    if (torch.data(value.handle, &view->data) || torch.rank(value.handle, &rank) ||
        torch.shape(value.handle, &view->shape) || torch.strides(value.handle, &view->strides) ||
        torch.dtype(value.handle, &tensor->torch_dtype) || torch.device_type(value.handle, &device_type) ||
        torch.device_index(value.handle, &view->device.id))
        return sb_fail(SB_INVALID, "the tensor has no memory of its own to read");
    view->ndim = (int32_t)rank;
    view->device.type = device_type == TORCH_CUDA ? SB_DEVICE_CUDA : SB_DEVICE_CPU;
    for (sb_type type = SB_FLOAT32; sb_is_float(type); type++)
        if (tensor->torch_dtype == torch.float_dtypes[type]())
            view->dtype = sb_dtype_of(type);
    return view->dtype.bits
               ? SB_OK
               : sb_fail(SB_UNSUPPORTED, "the tensor is not float32, bfloat16, float16 or float64");
}

size_t sb_torch_take_integers(sb_torch_value value, int64_t *integers, size_t capacity) {
    size_t length = 0;
    torch.list_size(value.handle, &length);
    for (size_t i = 0; i < length && i < capacity; i++)
        torch.list_item(value.handle, i, (uint64_t *)&integers[i]);
    torch.delete_list(value.handle);
    return length;
}

double sb_torch_take_optional_real(sb_torch_value value, double otherwise) {
    if (!value.handle)
        return otherwise;
    double real = ((const sb_torch_value *)value.handle)->real;
    if (torch.delete_value)
        torch.delete_value(value.handle);
    else
        torch.operator_delete(value.handle);
    return real;
}

sb_status sb_torch_allocate(const sb_torch_tensor *like, int rank, const int64_t *shape, bool channels_last,
                            sb_torch_tensor *tensor) {
    int64_t strides[SB_MAX_RANK], count = 1;
    for (int place = rank - 1; place >= 0; place--) {
        int dim = !channels_last || place == 0 ? place : place == rank - 1 ? 1 : place + 1;
        strides[dim] = count;
        if (shape[dim] < 0 || __builtin_mul_overflow(count, sb_max(shape[dim], 1), &count))
            return sb_fail(SB_INVALID, "a tensor cannot have size %lld in dimension %d",
                           (long long)shape[dim], dim);
    }
    sb_device device = like->view.device;
    bool on_gpu = device.type == SB_DEVICE_CUDA;
    sb_torch_value result;
    /* The interface drops PyTorch's own exception. Libraries that shrink a batch look for these words. */
    if (torch.empty(rank, shape, strides, like->torch_dtype, on_gpu ? TORCH_CUDA : TORCH_CPU, device.id,
                    &result.handle))
        return sb_fail(SB_OUT_OF_MEMORY, "%s out of memory. Tried to allocate %lld elements",
                       on_gpu ? "CUDA" : "CPU", (long long)count);
    return sb_torch_take_tensor(result, tensor);
}

sb_status sb_torch_make_dense(sb_torch_tensor *tensor, bool channels_last) {
    sb_torch_tensor copy = {0};
    sb_status status = sb_torch_allocate(tensor, tensor->view.ndim, tensor->view.shape, channels_last, &copy);
    if (status == SB_OK && torch.copy(copy.handle, tensor->handle, false))
        status = sb_fail(SB_DEVICE_ERROR, "PyTorch could not copy a tensor");
    sb_torch_release(tensor);
    *tensor = copy;
    return status;
}

void sb_torch_release(sb_torch_tensor *tensor) {
    if (tensor->handle)
        torch.delete_tensor(tensor->handle);
    tensor->handle = NULL;
}

sb_status sb_torch_launch(const sb_torch_tensor *like,
                          sb_status (*op)(sb_context *context, const void *arguments),
                          const void *arguments) {
    sb_context context = SB_CONTEXT_INIT;
    sb_device device = like->view.device;
    if (device.type == SB_DEVICE_CUDA ? torch.stream(device.id, &context.stream)
                                      : torch.threads((uint32_t *)&context.threads))
        return sb_fail(SB_DEVICE_ERROR, "PyTorch gave no stream or thread count");
    sb_status status = op(&context, arguments);
    if (status != SB_WORKSPACE_TOO_SMALL)
        return status;
    sb_torch_tensor workspace = {0};
    int64_t count = sb_ceil_div((int64_t)context.workspace_needed, like->view.dtype.bits / 8);
    status = sb_torch_allocate(like, 1, &count, false, &workspace);
    context.workspace = workspace.view.data;
    context.workspace_size = context.workspace_needed;
    if (status == SB_OK)
        status = op(&context, arguments);
    sb_torch_release(&workspace);
    return status;
}

void sb_torch_raise(void) {
    char message[1100];
    snprintf(message, sizeof message, "samebits: %s", sb_last_error());
    torch.check(false, "samebits", "samebits", 0, message);
}
