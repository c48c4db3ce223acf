#include "bind/torch/shim.h"

#include <dlfcn.h>
#include <string.h>

#include "core/status.h"

sb_torch_functions sb_torch;

static sb_status look_up(const char *library, const char *name, void *function) {
    void *handle = dlopen(library, RTLD_NOW | RTLD_NOLOAD), *symbol = handle ? dlsym(handle, name) : NULL;
    memcpy(function, &symbol, sizeof symbol);
    return symbol ? SB_OK : sb_fail(SB_UNSUPPORTED, "this PyTorch has no %s in %s", name, library);
}

sb_status sb_torch_load(void) {
    static const char core[] = "libtorch_cpu.so";
    static const struct {
        const char *name;
        void *function;
    } functions[] = {{"aoti_torch_library_init_impl", &sb_torch.open_library},
                     {"torch_library_impl", &sb_torch.add_kernel},
                     {"aoti_torch_delete_library_object", &sb_torch.close_library},
                     {"torch_call_dispatcher", &sb_torch.call_op},
                     {"torch_list_size", &sb_torch.list_size},
                     {"torch_list_get_item", &sb_torch.list_item},
                     {"torch_delete_list", &sb_torch.delete_list},
                     {"torch_new_string_handle", &sb_torch.new_string},
                     {"aoti_torch_is_defined", &sb_torch.is_defined},
                     {"torch_get_const_data_ptr", &sb_torch.data},
                     {"aoti_torch_get_dim", &sb_torch.rank},
                     {"aoti_torch_get_sizes", &sb_torch.shape},
                     {"aoti_torch_get_strides", &sb_torch.strides},
                     {"aoti_torch_get_dtype", &sb_torch.dtype},
                     {"aoti_torch_get_device_type", &sb_torch.device_type},
                     {"aoti_torch_get_device_index", &sb_torch.device_index},
                     {"aoti_torch_delete_tensor_object", &sb_torch.delete_tensor},
                     {"aoti_torch_empty_strided", &sb_torch.empty},
                     {"aoti_torch_empty_strided_pinned", &sb_torch.empty_pinned},
                     {"aoti_torch_new_uninitialized_tensor", &sb_torch.undefined_tensor},
                     {"aoti_torch__reinterpret_tensor", &sb_torch.part_of},
                     {"aoti_torch_copy_", &sb_torch.copy},
                     {"aoti_torch_zero_", &sb_torch.zero},
                     {"torch_get_num_threads", &sb_torch.threads},
                     {"aoti_torch_dtype_float32", &sb_torch.dtypes[SB_FLOAT32]},
                     {"aoti_torch_dtype_bfloat16", &sb_torch.dtypes[SB_BFLOAT16]},
                     {"aoti_torch_dtype_float16", &sb_torch.dtypes[SB_FLOAT16]},
                     {"aoti_torch_dtype_float64", &sb_torch.dtypes[SB_FLOAT64]},
                     {"aoti_torch_dtype_int32", &sb_torch.dtypes[SB_INT32]},
                     {"aoti_torch_dtype_int64", &sb_torch.dtypes[SB_INT64]},
                     {"aoti_torch_dtype_uint8", &sb_torch.dtypes[SB_OTHER_TYPE]},
                     {"aoti_torch_check", &sb_torch.check}};
    static bool is_loaded;
    if (is_loaded)
        return SB_OK;
    for (size_t i = 0; i < SB_COUNT_OF(functions); i++)
        SB_TRY(look_up(core, functions[i].name, functions[i].function));
    if (look_up(core, "torch_delete_stable_ivalue", &sb_torch.delete_value) != SB_OK)
        SB_TRY(look_up(core, "_ZdlPv", &sb_torch.operator_delete));
    look_up("libtorch_cuda.so", "aoti_torch_get_current_cuda_stream", &sb_torch.stream);
    is_loaded = true;
    return SB_OK;
}
