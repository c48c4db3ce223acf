#include "core/gpu.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include <samebits/version.h>

#include "core/home.h"
#include "core/status.h"

static pthread_once_t loading = PTHREAD_ONCE_INIT;
static void *library;
static const sb_gpu *loaded;
static char reason[512];

static sb_status open_library(void) {
    char path[PATH_MAX];
    if (!sb_find_installed("libsamebits_cuda.so", path, sizeof path))
        return sb_fail(SB_NO_DEVICE, "samebits was built without CUDA; reinstall it with nvcc on PATH");
    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const sb_gpu *gpu = library ? dlsym(library, "sb_gpu_interface") : NULL;
    if (!gpu)
        return sb_fail(SB_DEVICE_ERROR, "cannot load samebits' CUDA kernels: %s", dlerror());
    if (strcmp(gpu->version, SB_VERSION) != 0)
        return sb_fail(SB_DEVICE_ERROR, "%s belongs to samebits %s, not %s", path, gpu->version, SB_VERSION);
    int count = 0;
    const char *error = gpu->count_devices(&count);
    if (error)
        return sb_fail(SB_NO_DEVICE, "no usable GPU: %s", error);
    loaded = gpu;
    return SB_OK;
}

static sb_status outcome;

static void load_once(void) {
    outcome = open_library();
    snprintf(reason, sizeof reason, "%s", sb_last_error());
}

sb_status sb_gpu_load(const sb_gpu **gpu) {
    pthread_once(&loading, load_once);
    *gpu = loaded;
    return loaded ? SB_OK : sb_fail(outcome, "%s", reason);
}

sb_kernel *sb_gpu_kernel(const char *name) {
    void *symbol = loaded ? dlsym(library, name) : NULL;
    sb_kernel *kernel;
    memcpy(&kernel, &symbol, sizeof symbol);
    return kernel;
}
