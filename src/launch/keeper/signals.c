#include "launch/keeper/signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "launch/supervisor.h"

static const int interruptions[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static struct sigaction inherited[SB_COUNT_OF(interruptions)];
static volatile sig_atomic_t latest;
static int queue[2] = {-1, -1};

static void note(int number) {
    int interrupted_errno = errno;
    latest = number;
    ssize_t queued = write(queue[1], &(char){(char)number}, 1);
    (void)queued; /* a full queue wakes its reader just as well */
    errno = interrupted_errno;
}

sb_status sb_catch_interruptions(void) {
    if (queue[0] >= 0)
        return SB_OK;
    if (pipe2(queue, O_CLOEXEC | O_NONBLOCK) != 0)
        return sb_fail(SB_SYSTEM_ERROR, "cannot make a pipe: %s", strerror(errno));
    for (size_t i = 0; i < SB_COUNT_OF(interruptions); i++) {
        sigaction(interruptions[i], NULL, &inherited[i]);
        bool under_nohup = interruptions[i] == SIGHUP && inherited[i].sa_handler == SIG_IGN;
        if (!under_nohup)
            sigaction(interruptions[i], &(struct sigaction){.sa_handler = note, .sa_flags = SA_RESTART},
                      NULL);
    }
    return SB_OK;
}

void sb_release_interruptions(void) {
    for (size_t i = 0; i < SB_COUNT_OF(interruptions); i++)
        sigaction(interruptions[i], &inherited[i], NULL);
}

int sb_interruption_descriptor(void) {
    return queue[0];
}

int sb_take_interruption(void) {
    unsigned char number;
    return read(queue[0], &number, 1) == 1 ? number : 0;
}

int sb_interruption(void) {
    return latest;
}
