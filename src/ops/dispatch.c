#include <stdlib.h>

#include "core/float_mode.h"
#include "core/gpu.h"
#include "core/pages.h"
#include "core/status.h"
#include "ops/op.h"

/* No machine has more cores, and a wild count would make OpenMP abort the process. */
enum { MAX_THREADS = 1024 };

static sb_status check_context(const sb_context *context) {
    if (!context || context->size < sizeof(sb_context))
        return sb_fail(SB_INVALID, "the context is missing, or did not start from SB_CONTEXT_INIT");
    if (context->threads < 0)
        return sb_fail(SB_INVALID, "the context's thread count is %d", context->threads);
    return SB_OK;
}

sb_status sb_check_index_policy(const sb_context *context, sb_device device, sb_index_policy policy) {
    SB_TRY(check_context(context));
    if ((unsigned)policy > SB_INDEX_CLIP)
        return sb_fail(SB_INVALID, "%d is not an index policy", (int)policy);
    if (policy == SB_INDEX_ERROR && device.type == SB_DEVICE_CUDA && !context->status_word)
        return sb_fail(SB_INVALID, "SB_INDEX_ERROR on a GPU needs the context's status word");
    return SB_OK;
}

static void give_workspace(sb_call *call, void *memory, size_t size) {
    size_t padding = -(uintptr_t)memory % SB_WORKSPACE_ALIGNMENT;
    bool usable = memory && size > padding;
    call->workspace = usable ? (char *)memory + padding : NULL;
    call->workspace_size = usable ? size - padding : 0;
    call->workspace_used = 0;
}

static sb_status run_cpu_kernel(sb_kernel *kernel, const sb_context *context, sb_call *call,
                                const void *problem) {
    give_workspace(call, context->workspace, context->workspace_size);
    sb_status status = kernel(call, problem);
    if (status != SB_WORKSPACE_TOO_SMALL || context->workspace)
        return status;
    size_t size = call->workspace_used + SB_WORKSPACE_ALIGNMENT;
    void *memory = malloc(size);
    sb_wish_for_huge_pages(memory, size);
    if (!memory)
        return sb_fail(SB_OUT_OF_MEMORY, "cannot allocate %zu bytes of scratch memory", size);
    give_workspace(call, memory, size);
    status = kernel(call, problem);
    free(memory);
    return status;
}

static sb_status run_on_cpu(const sb_op *op, const sb_context *context, sb_call *call, const void *problem,
                            sb_path *path) {
    sb_isa isa;
    SB_TRY(sb_isa_resolve(context->isa, &isa));
    *path = SB_PATH_SIMD;
    sb_status status = op->simd[isa] ? run_cpu_kernel(op->simd[isa], context, call, problem) : SB_UNSUPPORTED;
    if (status != SB_UNSUPPORTED)
        return status;
    *path = SB_PATH_REFERENCE;
    return run_cpu_kernel(op->reference, context, call, problem);
}

static sb_status run_on_gpu(sb_op *op, const sb_context *context, int device, sb_call *call,
                            const void *problem) {
    const sb_gpu *gpu;
    SB_TRY(sb_gpu_load(&gpu));
    if (!op->cuda)
        op->cuda = sb_gpu_kernel(op->cuda_name);
    if (!op->cuda)
        return sb_fail(SB_DEVICE_ERROR, "the CUDA library lacks %s; reinstall samebits", op->cuda_name);
    give_workspace(call, context->workspace, context->workspace_size);
    sb_status status = gpu->run(op->cuda, device, call, problem);
    if (status == SB_DEVICE_ERROR)
        return sb_fail(status, "%s on cuda:%d: %s", op->name, device, call->device_error);
    return status;
}

static _Atomic size_t largest_workspace;

static void note_workspace(size_t size) {
    size_t largest = atomic_load_explicit(&largest_workspace, memory_order_relaxed);
    while (size > largest && !atomic_compare_exchange_weak(&largest_workspace, &largest, size)) {
    }
}

size_t sb_take_largest_workspace(void) {
    return atomic_exchange(&largest_workspace, 0);
}

sb_status sb_dispatch(sb_op *op, sb_context *context, sb_device device, const void *problem) {
    SB_TRY(check_context(context));
    sb_call call = {.threads = (int)sb_clamp(context->threads, 1, MAX_THREADS),
                    .stream = context->stream,
                    .status_word = context->status_word};
    sb_path path = SB_PATH_CUDA;
    sb_float_mode saved = sb_float_mode_enter();
    sb_status status = device.type == SB_DEVICE_CUDA ? run_on_gpu(op, context, device.id, &call, problem)
                                                     : run_on_cpu(op, context, &call, problem, &path);
    sb_float_mode_set(saved);
    context->workspace_needed = call.workspace_used ? call.workspace_used + SB_WORKSPACE_ALIGNMENT : 0;
    note_workspace(context->workspace_needed);
    if (status == SB_WORKSPACE_TOO_SMALL)
        return sb_fail(status, "%s needs a workspace of %zu bytes", op->name, context->workspace_needed);
    if (status == SB_OK)
        atomic_fetch_add_explicit(&op->calls[path], 1, memory_order_relaxed);
    return status;
}
