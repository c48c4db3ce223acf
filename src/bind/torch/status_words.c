#include "bind/torch/status_words.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "bind/torch/shim.h"
#include "core/status.h"

enum { MAX_OPS = 128 };

/* The names and the words last as long as the process. */
static char *_Atomic names[MAX_OPS];
static uint32_t *_Atomic words;
/* Each is kept inverted, so that SB_TORCH_UNUSED is the 0 that it starts from. */
static _Atomic sb_torch_use uses[SB_TORCH_MAX_DEVICES];

/* A forked child has neither the GPU nor, perhaps, the pinned memory. */
static void forget(void) {
    words = NULL;
    for (int device = 0; device < SB_TORCH_MAX_DEVICES; device++)
        uses[device] = ~SB_TORCH_UNUSED;
}

static sb_status allocate_words(void) {
    int64_t count = MAX_OPS, stride = 1;
    void *tensor, *memory;
    if (sb_torch.empty_pinned(1, &count, &stride, sb_torch.dtypes[SB_INT32](), SB_TORCH_CPU, -1, &tensor) ||
        sb_torch.data(tensor, &memory))
        return sb_fail(SB_DEVICE_ERROR, "PyTorch gave no pinned memory");
    memset(memory, 0, MAX_OPS * sizeof(uint32_t));
    uint32_t *none = NULL;
    if (atomic_compare_exchange_strong(&words, &none, memory))
        pthread_atfork(NULL, NULL, forget);
    else
        sb_torch.delete_tensor(tensor);
    return SB_OK;
}

/* The name in this place, which becomes `op` if the place is free. NULL for want of memory. */
static const char *claim(int place, const char *op) {
    if (!names[place]) {
        char *none = NULL, *copy = strdup(op);
        if (!atomic_compare_exchange_strong(&names[place], &none, copy))
            free(copy);
    }
    return names[place];
}

static void note_use(int device, sb_torch_use stream) {
    sb_torch_use earlier = ~SB_TORCH_UNUSED;
    if (!atomic_compare_exchange_strong(&uses[device], &earlier, ~stream) && earlier != ~stream)
        uses[device] = ~SB_TORCH_SEVERAL_STREAMS;
}

sb_status sb_torch_status_word(const char *op, int device, const void *stream, uint32_t **word) {
    if (!words)
        SB_TRY(allocate_words());
    if (device >= 0 && device < SB_TORCH_MAX_DEVICES)
        note_use(device, (sb_torch_use)stream);
    const char *name;
    for (int place = 0; place < MAX_OPS && (name = claim(place, op)); place++)
        if (strcmp(name, op) == 0) {
            *word = words + place;
            return SB_OK;
        }
    return sb_fail(SB_SYSTEM_ERROR, "there is no room for a status word of %s", op);
}

sb_torch_use sb_torch_take_use(int device) {
    return ~uses[device] == SB_TORCH_UNUSED ? SB_TORCH_UNUSED
                                            : ~atomic_exchange(&uses[device], ~SB_TORCH_UNUSED);
}

const char *sb_torch_take_bad_index(void) {
    volatile uint32_t *written = words;
    for (int place = 0; written && place < MAX_OPS && names[place]; place++)
        if (written[place]) {
            written[place] = 0;
            return names[place];
        }
    return NULL;
}
