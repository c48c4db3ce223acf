/* Holds up each system call of a process tree that would change a file, until a gate allows it. Once the
 * intercepting process is dead, no such call succeeds. */
#ifndef SB_LAUNCH_FILES_INTERCEPT_H
#define SB_LAUNCH_FILES_INTERCEPT_H

#include <sys/types.h>

#include "launch/files/change.h"

#define SB_MECHANISM_VARIABLE "SAMEBITS_INTERCEPT"

/* Best first. A tracer's stops are invisible to signals, its death kills the whole tree, and old kernels and
 * gVisor have it. Notifications serve where tracing is forbidden, or a debugger is tracing already. */
typedef enum { SB_BY_TRACING, SB_BY_NOTIFICATION, SB_MECHANISMS } sb_mechanism;

typedef struct {
    sb_mechanism mechanism;
    int listener; /* readable when sb_serve_notification has work; or -1 */
    sb_gate gate;
} sb_interceptor;

/* Tries each on a child. */
sb_status sb_choose_mechanism(sb_mechanism *mechanism);

/* A new child and its parent each call one of these, with the two ends of a socket. */
sb_status sb_submit_to_interception(sb_mechanism mechanism, int socket);
sb_status sb_start_intercepting(sb_interceptor *interceptor, pid_t child, int socket);

/* If these fail, the call is still held up, and the tree has to be killed. */
sb_status sb_serve_stop(const sb_interceptor *interceptor, pid_t thread, int wait_status);
sb_status sb_serve_notification(const sb_interceptor *interceptor);

#endif
