/* The system calls that change files: a seccomp filter that stops them, and what their arguments mean. */
#ifndef SB_LAUNCH_FILES_CALLS_H
#define SB_LAUNCH_FILES_CALLS_H

#include <sys/types.h>

#include "core/base.h"
#include "launch/files/change.h"

typedef struct {
    pid_t thread;
    long number;
    uint64_t arguments[6];
} sb_system_call;

/* Gives those calls this seccomp action, here and in all descendants. Returns what seccomp() does. */
int sb_install_filter(uint32_t action, unsigned flags);

/* For a thread that is waiting in the call. */
sb_status sb_decode_call(const sb_system_call *call, sb_change *change);

#endif
