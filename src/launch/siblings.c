#include "launch/siblings.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "launch/stream.h"

/* Siblings that race were started moments apart, so their pids are close. */
enum { PIDS_SEARCHED = 256, SECONDS_APART = 2, PAUSE_NANOSECONDS = 2000000, MOST_PAUSES = 500 };

typedef struct {
    int pid;
    long long parent, start; /* start is in clock ticks since boot */
    struct stat program;
} process;

static long long stat_field(const char *after_name, int number) {
    for (int field = 2; after_name && field < number; field++)
        after_name = strchr(after_name + 1, ' ');
    return after_name ? strtoll(after_name, NULL, 10) : -1;
}

/* False if it has exited, or is another user's. */
static bool look_up(int pid, process *found) {
    char path[64], line[1024] = "";
    snprintf(path, sizeof path, "/proc/%d/exe", pid);
    if (stat(path, &found->program) != 0)
        return false;
    snprintf(path, sizeof path, "/proc/%d/stat", pid);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool was_read = read(file, line, sizeof line - 1) > 0;
    close(file);
    found->pid = pid;
    found->parent = stat_field(strrchr(line, ')'), 4);
    found->start = stat_field(strrchr(line, ')'), 22);
    return was_read;
}

static bool same_program(const process *a, const process *b) {
    return a->program.st_dev == b->program.st_dev && a->program.st_ino == b->program.st_ino;
}

static sb_bits128 arrival_key(const process *arrived) {
    return sb_child_role(sb_child_role(SB_ROOT_ROLE, "arrived", (uint64_t)arrived->pid), "at",
                         (uint64_t)arrived->start);
}

/* A sibling that still runs the parent's program has been forked, and may be about to become a Python. */
static bool is_on_its_way(int pid, const process *self, const process *parent, sb_ledger ledger) {
    process elder;
    return look_up(pid, &elder) && elder.parent == self->parent &&
           self->start - elder.start < SECONDS_APART * sysconf(_SC_CLK_TCK) &&
           (same_program(&elder, self) || same_program(&elder, parent)) &&
           sb_ledger_count(ledger, arrival_key(&elder)) == 0;
}

void sb_wait_for_elder_siblings(sb_ledger ledger) {
    process self, parent;
    /* A Python parent names its children itself. */
    if (!look_up(getpid(), &self) || !look_up(getppid(), &parent) || same_program(&self, &parent))
        return;
    const struct timespec pause = {0, PAUSE_NANOSECONDS};
    int pauses = 0;
    for (int pid = self.pid - 1; pid > 0 && pid >= self.pid - PIDS_SEARCHED && pid != parent.pid; pid--)
        for (; pauses < MOST_PAUSES && is_on_its_way(pid, &self, &parent, ledger); pauses++)
            nanosleep(&pause, NULL);
}

void sb_release_younger_siblings(sb_ledger ledger) {
    process self;
    if (look_up(getpid(), &self))
        sb_ledger_enter(ledger, arrival_key(&self));
}
