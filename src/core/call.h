/* What a kernel is given to run with. */
#ifndef SB_CORE_CALL_H
#define SB_CORE_CALL_H

#include <samebits/status.h>

#include "core/base.h"

#define SB_WORKSPACE_ALIGNMENT 256

typedef struct {
    int threads;
    void *stream;
    uint32_t *status_word;
    char *workspace; /* aligned */
    size_t workspace_size, workspace_used;
    const char *device_error; /* static text that goes with SB_DEVICE_ERROR */
} sb_call;

/* `problem` points to the op's own struct of checked arguments. A kernel first takes all the scratch memory
 * that it needs, then does SB_TRY(sb_workspace_ready(call)), and only then writes anything.
 * A SIMD kernel returns SB_UNSUPPORTED, with no message, to leave a problem to the reference. */
typedef sb_status sb_kernel(sb_call *call, const void *problem);

/* NULL once the workspace has run out; the need is still counted. */
static inline void *sb_workspace_take(sb_call *call, int64_t count, size_t element_size) {
    size_t begin = call->workspace_used, bytes = (size_t)count * element_size;
    call->workspace_used += (bytes + SB_WORKSPACE_ALIGNMENT - 1) & ~(size_t)(SB_WORKSPACE_ALIGNMENT - 1);
    return call->workspace && call->workspace_used <= call->workspace_size ? call->workspace + begin : NULL;
}

static inline sb_status sb_workspace_ready(const sb_call *call) {
    return call->workspace_used <= call->workspace_size ? SB_OK : SB_WORKSPACE_TOO_SMALL;
}

#endif
