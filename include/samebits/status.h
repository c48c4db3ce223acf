/* How every samebits function reports failure. The library never aborts or prints. */
#ifndef SAMEBITS_STATUS_H
#define SAMEBITS_STATUS_H

#ifdef __cplusplus
#define SB_API extern "C" __attribute__((visibility("default")))
#else
#define SB_API __attribute__((visibility("default")))
#endif

typedef enum {
    SB_OK = 0,
    SB_INVALID = 1,     /* the arguments are wrong */
    SB_UNSUPPORTED = 2, /* the arguments make sense, but samebits has no kernel for them */
    SB_BAD_INDEX = 3,
    SB_WORKSPACE_TOO_SMALL = 4,
    SB_OUT_OF_MEMORY = 5,
    SB_NO_DEVICE = 6, /* no CUDA library, driver or GPU */
    SB_DEVICE_ERROR = 7,
    SB_SYSTEM_ERROR = 8
} sb_status;

/* One line that names the cause of this thread's latest failure. Valid until its next one. */
SB_API const char *sb_last_error(void);

#endif
