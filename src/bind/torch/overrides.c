#include "bind/torch/overrides.h"

#include <string.h>

#include "bind/torch/kernels.h"
#include "core/status.h"

/* Each op's name and signature, and what computes it. */
#define OPS_THAT_FALL_BACK(X)                                                         \
    X(reflection_pad1d_backward, "TTL", sb_torch_pad(call, SB_PAD_REFLECT, 1))        \
    X(reflection_pad2d_backward, "TTL", sb_torch_pad(call, SB_PAD_REFLECT, 2))        \
    X(reflection_pad3d_backward, "TTL", sb_torch_pad(call, SB_PAD_REFLECT, 3))        \
    X(replication_pad1d_backward, "TTL", sb_torch_pad(call, SB_PAD_REPLICATE, 1))     \
    X(replication_pad2d_backward, "TTL", sb_torch_pad(call, SB_PAD_REPLICATE, 2))     \
    X(replication_pad3d_backward, "TTL", sb_torch_pad(call, SB_PAD_REPLICATE, 3))     \
    X(_adaptive_avg_pool2d_backward, "TT", sb_torch_adaptive_avg_pool(call, 2))       \
    X(_adaptive_avg_pool3d_backward, "TT", sb_torch_adaptive_avg_pool(call, 3))       \
    X(avg_pool3d_backward, "TTLLLbb?", sb_torch_avg_pool3d(call))                     \
    X(adaptive_max_pool2d_backward, "TTT", sb_torch_adaptive_max_pool(call, 2))       \
    X(adaptive_max_pool3d_backward, "TTT", sb_torch_adaptive_max_pool(call, 3))       \
    X(fractional_max_pool2d_backward, "TTLLT", sb_torch_fractional_max_pool(call, 2)) \
    X(fractional_max_pool3d_backward, "TTLLT", sb_torch_fractional_max_pool(call, 3)) \
    X(max_pool3d_with_indices_backward, "TTLLLLbT", sb_torch_max_pool3d(call))        \
    X(grid_sampler_2d_backward, "TTTiibM", sb_torch_grid_sample(call, 2))             \
    X(grid_sampler_3d_backward, "TTTiibM", sb_torch_grid_sample(call, 3))             \
    X(embedding_dense_backward, "TTiib", sb_torch_embedding(call))

/* These serve every valid call. */
#define OPS_THAT_RAISE(X)                                                                                   \
    X(upsample_nearest1d_backward, "TLL?", sb_torch_resize(call, SB_RESIZE_NEAREST, 1, false))              \
    X(upsample_nearest2d_backward, "TLL??", sb_torch_resize(call, SB_RESIZE_NEAREST, 2, true))              \
    X(upsample_nearest3d_backward, "TLL???", sb_torch_resize(call, SB_RESIZE_NEAREST, 3, false))            \
    X(_upsample_nearest_exact1d_backward, "TLL?", sb_torch_resize(call, SB_RESIZE_NEAREST_EXACT, 1, false)) \
    X(_upsample_nearest_exact2d_backward, "TLL??", sb_torch_resize(call, SB_RESIZE_NEAREST_EXACT, 2, true)) \
    X(_upsample_nearest_exact3d_backward, "TLL???",                                                         \
      sb_torch_resize(call, SB_RESIZE_NEAREST_EXACT, 3, false))                                             \
    X(upsample_linear1d_backward, "TLLb?", sb_torch_resize(call, SB_RESIZE_LINEAR, 1, false))               \
    X(upsample_bilinear2d_backward, "TLLb??", sb_torch_resize(call, SB_RESIZE_LINEAR, 2, true))             \
    X(upsample_trilinear3d_backward, "TLLb???", sb_torch_resize(call, SB_RESIZE_LINEAR, 3, true))           \
    X(upsample_bicubic2d_backward, "TLLb??", sb_torch_resize(call, SB_RESIZE_CUBIC, 2, false))              \
    X(_upsample_bilinear2d_aa_backward, "TLLb??",                                                           \
      sb_torch_resize(call, SB_RESIZE_LINEAR_ANTIALIAS, 2, true))                                           \
    X(_upsample_bicubic2d_aa_backward, "TLLb??", sb_torch_resize(call, SB_RESIZE_CUBIC_ANTIALIAS, 2, false))

/* A boxed kernel is told nothing of its op, so each op needs a function of its own. */
#define DEFINE_KERNEL(name, signature, computation, fallback)                                               \
    static sb_status compute_##name(sb_torch_call *call) {                                                  \
        return computation;                                                                                 \
    }                                                                                                       \
    static void kernel_##name(sb_torch_value *stack, uint64_t arguments, uint64_t results) {                \
        sb_torch_serve(&(sb_torch_recipe){signature, compute_##name, fallback}, stack, arguments, results); \
    }
#define DEFINE_WITH_FALLBACK(name, ...) DEFINE_KERNEL(name, __VA_ARGS__, "samebits::" #name)
#define DEFINE_WITHOUT_FALLBACK(name, ...) DEFINE_KERNEL(name, __VA_ARGS__, NULL)
OPS_THAT_FALL_BACK(DEFINE_WITH_FALLBACK)
OPS_THAT_RAISE(DEFINE_WITHOUT_FALLBACK)

#define LIST_KERNEL(name, ...) {#name, kernel_##name},
const sb_torch_override sb_torch_overrides[] = {OPS_THAT_FALL_BACK(LIST_KERNEL)
                                                    OPS_THAT_RAISE(LIST_KERNEL){NULL, NULL}};

sb_status sb_torch_register(const char *name, const char *key, void **library) {
    const sb_torch_override *override = sb_torch_overrides;
    while (override->name && strcmp(override->name, name) != 0)
        override++;
    if (!override->name)
        return sb_fail(SB_INVALID, "there is no override of %s in C", name);
    SB_TRY(sb_torch_load());
    if (sb_torch.open_library("aten", key, "samebits", 0, library))
        return sb_fail(SB_UNSUPPORTED, "PyTorch takes no kernels for %s", key);
    if (sb_torch.add_kernel(*library, override->name, override->kernel, SB_TORCH_ABI_VERSION)) {
        sb_torch.close_library(*library);
        return sb_fail(SB_UNSUPPORTED, "PyTorch refused a kernel for %s", name);
    }
    return SB_OK;
}

void sb_torch_unregister(void *library) {
    sb_torch.close_library(library);
}
