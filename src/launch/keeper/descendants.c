#include "launch/keeper/descendants.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "core/table.h"
#include "launch/files/paths.h"

/* Freeing a GPU's memory takes seconds. A process that is stuck in a driver may never go. */
enum { PATIENCE_SECONDS = 60 };

typedef struct {
    pid_t id, parent;
} process;

typedef SB_ARRAY(process) processes;

static pid_t parent_of(pid_t id) {
    char path[32], text[256];
    snprintf(path, sizeof path, "/proc/%d/stat", id);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return 0;
    ssize_t size = read(file, text, sizeof text - 1);
    close(file);
    text[size > 0 ? size : 0] = '\0';
    const char *name_end = strrchr(text, ')');
    size_t gap = strlen(") S ");
    return name_end && strlen(name_end) > gap ? (pid_t)strtol(name_end + gap, NULL, 10) : 0;
}

static bool add_if_process(void *list, const char *name) {
    processes *all = list;
    pid_t id = (pid_t)strtol(name, NULL, 10);
    if (id <= 0)
        return true;
    if (SB_RESERVE(*all, 1) != SB_OK)
        return false;
    all->items[all->count++] = (process){id, parent_of(id)};
    return true;
}

/* Moves the descendants to the front, parents before their children, and counts them. */
static size_t select_descendants(process *all, size_t count) {
    size_t found = 0, visited = 0;
    for (pid_t parent = getpid();; parent = all[visited++].id) {
        for (size_t i = found; i < count; i++)
            if (all[i].parent == parent) {
                process child = all[i];
                all[i] = all[found];
                all[found++] = child;
            }
        if (visited == found)
            return found;
    }
}

/* All are stopped before any dies, or one could notice another's death and save. False if none was killed. */
static bool kill_those_listed(pid_t orphans_group) {
    processes listed = {0};
    sb_visit_folder("/proc", add_if_process, &listed);
    process *all = listed.items;
    size_t count = all ? select_descendants(all, listed.count) : 0;
    if (orphans_group)
        kill(-orphans_group, SIGSTOP);
    for (size_t i = 0; i < count; i++)
        kill(all[i].id, SIGSTOP);
    bool killed = false;
    while (count-- > 0)
        killed |= kill(all[count].id, SIGKILL) == 0;
    if (orphans_group)
        kill(-orphans_group, SIGKILL);
    free(all);
    return killed;
}

static bool has_children(void) {
    pid_t reaped;
    while ((reaped = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
        continue;
    return reaped == 0;
}

void sb_kill_descendants(pid_t orphans_group) {
    time_t deadline = time(NULL) + PATIENCE_SECONDS;
    /* A listing can miss a process that forks and exits meanwhile, so one empty round proves nothing. */
    for (int empty_rounds = 0; empty_rounds < 20 && time(NULL) < deadline;) {
        empty_rounds = kill_those_listed(orphans_group) ? 0 : empty_rounds + 1;
        if (!has_children())
            return;
        nanosleep(&(struct timespec){.tv_nsec = 3000000}, NULL);
    }
}
