#include "launch/check/job.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/clock.h"
#include "launch/check/scheduler.h"
#include "launch/files/paths.h"
#include "launch/keeper/signals.h"

enum { POLL_MICROSECONDS = 50000, SECONDS_BETWEEN_BEATS = 1, USUAL_PATIENCE = 600 };
enum { POST_VERSION = SB_TRACE_VERSION << 20 | sizeof(sb_post) };

static double now(void) {
    return (double)sb_nanoseconds(CLOCK_MONOTONIC) / 1e9;
}

static uint32_t checksum_of(const sb_post *post) {
    return sb_checksum(0, (const char *)post + sizeof post->checksum, sizeof *post - sizeof post->checksum);
}

/* Anew each time, which is when a network's file system shows what another machine has written. */
static int open_post(const sb_job *job, int number, int flags) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/task-%d", job->folder, number);
    return open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600);
}

static sb_status write_post(sb_job *job, int flags) {
    job->own.beat++;
    job->own.checksum = checksum_of(&job->own);
    job->posted_at = now();
    int file = open_post(job, job->number, O_WRONLY | flags);
    bool is_written = file >= 0 && write(file, &job->own, sizeof job->own) == sizeof job->own;
    if (file >= 0 && close(file) == 0 && is_written)
        return SB_OK;
    return sb_fail(SB_SYSTEM_ERROR, "cannot write in %s: %s", job->folder, strerror(errno));
}

/* One that is half written is passed over. */
static void read_post(sb_job *job, int number) {
    sb_post post;
    sb_peer *peer = &job->peers[number];
    int file = open_post(job, number, O_RDONLY);
    if (file < 0)
        return;
    if (read(file, &post, sizeof post) == sizeof post && post.checksum == checksum_of(&post) &&
        post.version == POST_VERSION && post.beat != peer->post.beat)
        *peer = (sb_peer){post, now()};
    close(file);
}

static sb_status take_place(sb_job *job, const char *folder) {
    if (!*folder || !sb_make_folders(folder) || !realpath(folder, job->folder) ||
        !sb_join_path(job->runs, job->folder, "runs") || !sb_join_path(job->claims, job->runs, "claims"))
        return sb_fail(SB_SYSTEM_ERROR, "cannot make the folder '%s': %s", folder, strerror(errno));
    /* A lead begins no run until all have come, so one that has is an earlier check's. */
    read_post(job, 0);
    const sb_post *lead = &job->peers[0].post;
    char own_name[PATH_MAX + 32];
    snprintf(own_name, sizeof own_name, "%s/task-%d", job->folder, job->number);
    if (lead->run || lead->has_left || access(own_name, F_OK) == 0 ||
        (job->number == 0 && access(job->runs, F_OK) == 0))
        return sb_fail(SB_INVALID, "%s has been used already; give --meet a new folder", folder);
    SB_TRY(sb_catch_interruptions());
    return write_post(job, O_CREAT | O_EXCL);
}

sb_status sb_join_job(const char *folder, double patience, sb_job **job) {
    sb_task task = sb_own_task();
    if (task.count < 2 || task.number >= task.count)
        return sb_fail(SB_INVALID, "--meet is for the tasks of a scheduler. Without one, set RANK to this "
                                   "node's number, from 0, and WORLD_SIZE to the number of nodes");
    sb_job *self = calloc(1, sizeof *self + (size_t)task.count * sizeof *self->peers);
    if (!self)
        return sb_fail(SB_OUT_OF_MEMORY, "out of memory");
    self->number = task.number, self->count = task.count;
    self->patience = patience > 0 ? patience + SECONDS_BETWEEN_BEATS : USUAL_PATIENCE;
    self->own.version = POST_VERSION;
    for (int i = 0; i < task.count; i++)
        self->peers[i].heard_at = now();
    sb_status status = take_place(self, folder);
    if (status == SB_OK)
        *job = self;
    else
        free(self);
    return status;
}

void sb_leave_job(sb_job *job, int exit_status, const char *reason) {
    if (!job)
        return;
    job->own.has_left = true, job->own.exit_status = exit_status;
    snprintf(job->own.text, sizeof job->own.text, "%s", reason);
    write_post(job, 0);
    free(job);
}

sb_status sb_post_stage(sb_job *job, int run, sb_stage stage) {
    job->own.run = run, job->own.stage = stage;
    return write_post(job, 0);
}

static bool is_peer(const sb_job *job, int number) {
    return (number == 0) != (job->number == 0);
}

static sb_status hear(sb_job *job, int number) {
    const sb_peer *peer = &job->peers[number];
    read_post(job, number);
    if (peer->post.has_left)
        return sb_fail(SB_SYSTEM_ERROR, "task %d has left the check: %.900s", number, peer->post.text);
    if (now() - peer->heard_at <= job->patience)
        return SB_OK;
    if (peer->post.beat)
        return sb_fail(SB_SYSTEM_ERROR, "task %d has been silent for %.0f s", number, job->patience);
    return sb_fail(SB_SYSTEM_ERROR,
                   "task %d of %d has not come to %s in %.0f s. Every task has to see that folder, and to "
                   "have this version of samebits",
                   number, job->count, job->folder, job->patience);
}

sb_status sb_keep_in_touch(sb_job *job) {
    if (now() - job->posted_at >= SECONDS_BETWEEN_BEATS)
        SB_TRY(write_post(job, 0));
    for (int number = 0; number < job->count; number++)
        if (is_peer(job, number))
            SB_TRY(hear(job, number));
    return SB_OK;
}

bool sb_have_peers_reached(const sb_job *job, int run, sb_stage stage) {
    for (int number = 0; number < job->count; number++) {
        const sb_post *post = &job->peers[number].post;
        if (is_peer(job, number) &&
            (!post->beat || post->run < run || (post->run == run && post->stage < stage)))
            return false;
    }
    return true;
}

sb_status sb_await_peers(sb_job *job, int run, sb_stage stage) {
    for (;; usleep(POLL_MICROSECONDS)) {
        SB_TRY(sb_fail_if_interrupted());
        SB_TRY(sb_keep_in_touch(job));
        if (sb_have_peers_reached(job, run, stage))
            return SB_OK;
    }
}
