#include "bind/torch/launch.h"

#include "bind/torch/status_words.h"
#include "bind/torch/tensor.h"
#include "core/status.h"

static sb_status prepare(sb_device device, const char *blame, sb_context *context) {
    if (device.type != SB_DEVICE_CUDA)
        return sb_torch.threads((uint32_t *)&context->threads)
                   ? sb_fail(SB_SYSTEM_ERROR, "PyTorch gave no thread count")
                   : SB_OK;
    if (!sb_torch.stream || sb_torch.stream(device.id, &context->stream))
        return sb_fail(SB_DEVICE_ERROR, "PyTorch gave no stream");
    return blame ? sb_torch_status_word(blame, device.id, context->stream, &context->status_word) : SB_OK;
}

sb_status sb_torch_launch(sb_device device, const char *blame, sb_torch_op *op, const void *arguments) {
    sb_context context = SB_CONTEXT_INIT;
    SB_TRY(prepare(device, blame, &context));
    sb_status status = op(&context, arguments);
    if (status != SB_WORKSPACE_TOO_SMALL)
        return status;
    sb_torch_tensor workspace = {0};
    int64_t bytes = (int64_t)context.workspace_needed;
    status = sb_torch_allocate(device, SB_OTHER_TYPE, 1, &bytes, false, &workspace);
    context.workspace = workspace.view.data;
    context.workspace_size = context.workspace_needed;
    if (status == SB_OK)
        status = op(&context, arguments);
    sb_torch_release(&workspace);
    return status;
}
