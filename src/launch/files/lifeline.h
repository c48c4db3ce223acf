/* The keeper's socket to the supervisor, which is hung up when the run is to end. */
#ifndef SB_LAUNCH_FILES_LIFELINE_H
#define SB_LAUNCH_FILES_LIFELINE_H

#include <errno.h>
#include <poll.h>
#include <sys/socket.h>

#include "core/base.h"

/* POLLRDHUP sees past bytes that are still unread, but gVisor does not report it. */
static inline bool sb_is_hung_up(int lifeline) {
    char next;
    ssize_t size = recv(lifeline, &next, 1, MSG_PEEK | MSG_DONTWAIT);
    if (size > 0)
        return poll(&(struct pollfd){lifeline, POLLRDHUP, 0}, 1, 0) > 0;
    return size == 0 || errno == ECONNRESET;
}

#endif
