#include "launch/check/record.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "diagnose/secrets.h"
#include "launch/check/scheduler.h"
#include "launch/run.h"
#include "trace/manifest.h"
#include "trace/reader.h"

static sb_status require_empty(const char *path) {
    DIR *folder = opendir(path);
    if (!folder)
        return sb_fail(SB_SYSTEM_ERROR, "cannot record into %s: %s", path, strerror(errno));
    bool is_empty = true;
    for (const struct dirent *entry; is_empty && (entry = readdir(folder));)
        is_empty = strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0;
    closedir(folder);
    return is_empty ? SB_OK : sb_fail(SB_INVALID, "%s is not empty; give -o a new folder", path);
}

static sb_status make_folder(const char *path, char absolute[PATH_MAX]) {
    snprintf(absolute, PATH_MAX, "%s", path);
    for (char *slash = absolute; *slash && (slash = strchr(slash + 1, '/')) && slash[1];) {
        *slash = '\0';
        mkdir(absolute, 0777);
        *slash = '/';
    }
    if (mkdir(path, 0700) != 0 && errno != EEXIST)
        return sb_fail(SB_SYSTEM_ERROR, "cannot make %s: %s", path, strerror(errno));
    SB_TRY(require_empty(path));
    return realpath(path, absolute) ? SB_OK
                                    : sb_fail(SB_SYSTEM_ERROR, "cannot find %s: %s", path, strerror(errno));
}

/* A job's tasks are all given one folder, and each records a part of its own in there. */
static sb_status make_folder_of_task(const char *path, sb_task task, char absolute[PATH_MAX]) {
    if (task.count == 1)
        return make_folder(path, absolute);
    char inner[PATH_MAX + 32];
    snprintf(inner, sizeof inner, "%.*s/" SB_RUN_FILE, PATH_MAX, path);
    if (access(inner, F_OK) == 0)
        return sb_fail(SB_INVALID, "%s holds a trace already; give -o a new folder", path);
    snprintf(inner, sizeof inner, "%.*s/task-%d", PATH_MAX, path, task.number);
    return make_folder(inner, absolute);
}

/* Signals are passed on, and the command ends as it sees fit. */
static sb_status run_to_end(const sb_recording *request, sb_traced_run *run, sb_trace *trace) {
    sb_supervision supervision = {.command = request->command,
                                  .prepare = sb_prepare_traced_run,
                                  .context = run,
                                  .passes_streams = true};
    sb_supervisor *supervisor;
    SB_TRY(sb_supervise(&supervision, &supervisor));
    sb_progress progress = {0};
    sb_status status = SB_OK;
    while (status == SB_OK && !progress.has_ended)
        status = sb_wait_for_command(supervisor, -1, &progress);
    trace->end = sb_ending_of(progress);
    if (progress.interruption && trace->end.ending == SB_FINISHED)
        trace->end.ending = SB_CUT_OFF;
    sb_status ended = sb_end_supervision(supervisor, NULL, NULL);
    SB_TRY(status);
    SB_TRY(ended);
    return sb_follow_trace(trace);
}

sb_status sb_record(const sb_recording *request, sb_trace **trace) {
    sb_traced_run run = {.tracing = {.level = request->level, .fill = SB_NO_FILL},
                         .fixes = request->fixes,
                         .seed = request->seed};
    char command[4096], seed[24] = "";
    sb_text masked = sb_text_in(command, sizeof command);
    sb_append_masked_command(request->command, &masked);
    if (request->fixes)
        snprintf(seed, sizeof seed, "%" PRIu64, request->seed);
    else
        SB_TRY(sb_choose_seed("random", &run.seed, &(bool){0}));
    if (!*request->folder)
        return sb_fail(SB_INVALID, "-o needs a folder");
    sb_task task = sb_own_task();
    SB_TRY(make_folder_of_task(request->folder, task, run.tracing.folder));
    SB_TRY(sb_new_trace(run.tracing.folder, trace));

    sb_writer manifest = {0};
    sb_status status = sb_begin_manifest(&manifest, run.tracing.folder, command, seed,
                                         task.counts_commands ? task.count : 0);
    if (status == SB_OK)
        status = run_to_end(request, &run, *trace);
    if (status == SB_OK)
        return sb_end_manifest(&manifest, *trace);
    sb_close_writer(&manifest);
    return status;
}
