/* Where GPU kernels report a bad index: one word for each op, under the name that users know. The words are
 * in pinned host memory, so reading them waits for nothing. Any thread may call these. */
#ifndef SB_BIND_TORCH_STATUS_WORDS_H
#define SB_BIND_TORCH_STATUS_WORDS_H

#include "core/view.h"

enum { SB_TORCH_MAX_DEVICES = 128 };

/* A stream's handle, or one of these. */
typedef intptr_t sb_torch_use;
enum { SB_TORCH_UNUSED = -1, SB_TORCH_SEVERAL_STREAMS = -2 };

/* Also notes that the GPU is in use, and on which stream. */
sb_status sb_torch_status_word(const char *op, int device, const void *stream, uint32_t **word);

/* Where words were asked for on this GPU, since the last such question. */
sb_torch_use sb_torch_take_use(int device);

/* The name of an op whose word is set, which clears it; or NULL. */
const char *sb_torch_take_bad_index(void);

#endif
