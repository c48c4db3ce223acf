/* What every CUDA source needs to launch. */
#ifndef SB_CORE_CUDA_CUH
#define SB_CORE_CUDA_CUH

#include <cuda_runtime.h>

#include "core/call.h"
#include "core/status.h"

#define SB_DEVICE static __device__ __forceinline__

#define SB_BLOCK 256
#define SB_WARP 32
#define SB_WHOLE_WARP 0xffffffffu

static inline cudaStream_t sb_stream(const sb_call *call) {
    return (cudaStream_t)call->stream;
}

static inline sb_status sb_cuda_status(sb_call *call, cudaError_t error) {
    if (error == cudaSuccess)
        return SB_OK;
    call->device_error = cudaGetErrorString(error);
    return SB_DEVICE_ERROR;
}

/* Kernels stride over their grid, so a cap on its size loses nothing. */
static inline unsigned sb_grid(int64_t blocks) {
    return (unsigned)sb_clamp(blocks, 1, (int64_t)1 << 30);
}

static inline unsigned sb_grid_for_threads(int64_t threads) {
    return sb_grid(sb_ceil_div(threads, SB_BLOCK));
}

#define SB_EACH_THREAD_ITEM(item, count)                                                \
    for (int64_t item = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; item < (count); \
         item += (int64_t)gridDim.x * blockDim.x)

#endif
