#ifndef SAMEBITS_CONTEXT_H
#define SAMEBITS_CONTEXT_H

#include <stddef.h>
#include <stdint.h>

/* Which code runs on the CPU. All give the same bits. */
typedef enum {
    SB_ISA_AUTO = 0, /* what SAMEBITS_ISA names, or else the widest that the processor has */
    SB_ISA_REFERENCE = 1,
    SB_ISA_PORTABLE = 2,
    SB_ISA_AVX2 = 3,
    SB_ISA_AVX512 = 4,
    SB_ISA_NEON = 5
} sb_isa;

/* What an indexed op does with an index that is out of range. It is never a stray access. */
typedef enum {
    SB_INDEX_ERROR = 0, /* CPU: SB_BAD_INDEX, and nothing is written. GPU: skip it, and set the status word */
    SB_INDEX_DROP = 1,
    SB_INDEX_CLIP = 2
} sb_index_policy;

/* What an op may use. Start from SB_CONTEXT_INIT. One call at a time uses a context. */
typedef struct {
    size_t size;     /* sizeof(sb_context), so that later versions can add fields */
    int32_t threads; /* at most this many; 0 means 1 */
    sb_isa isa;
    void *stream; /* a cudaStream_t of the tensors' device */

    /* Scratch memory on the tensors' device. If there is too little, the op writes nothing, sets
     * workspace_needed and returns SB_WORKSPACE_TOO_SMALL. On the CPU, NULL lets the op allocate. */
    void *workspace;
    size_t workspace_size;
    size_t workspace_needed;

    /* Memory that the GPU can write. A kernel stores SB_BAD_INDEX there, and never clears it.
     * SB_INDEX_ERROR on a GPU needs it. */
    uint32_t *status_word;
} sb_context;

#define SB_CONTEXT_INIT \
    { sizeof(sb_context), 0, SB_ISA_AUTO, NULL, NULL, 0, 0, NULL }

#endif
