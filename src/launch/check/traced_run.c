#include "launch/check/traced_run.h"

#include <stdlib.h>

#include "launch/launch.h"

static sb_status set(const char *name, const char *value) {
    return setenv(name, value, 1) == 0 ? SB_OK : sb_fail(SB_OUT_OF_MEMORY, "cannot set %s", name);
}

/* A check's runs must not show up among the user's experiments. */
static sb_status take_trackers_offline(const char *folder) {
    static const char *const settings[][2] = {{"WANDB_MODE", "offline"},   {"COMET_START_ONLINE", "0"},
                                              {"COMET_MODE", "offline"},   {"NEPTUNE_MODE", "offline"},
                                              {"SWANLAB_MODE", "offline"}, {"CLEARML_OFFLINE_MODE", "1"}};
    for (size_t i = 0; i < SB_COUNT_OF(settings); i++) {
        const char *present = getenv(settings[i][0]);
        if (!present || strcmp(present, "disabled") != 0)
            SB_TRY(set(settings[i][0], settings[i][1]));
    }
    char store[PATH_MAX + 32];
    snprintf(store, sizeof store, "sqlite:///%s/mlflow.db", folder);
    return getenv("MLFLOW_TRACKING_URI") ? set("MLFLOW_TRACKING_URI", store) : SB_OK;
}

/* glibc hands out its smallest blocks from a cache, without filling them. */
static sb_status bypass_allocator_cache(void) {
    const char *present = getenv("GLIBC_TUNABLES");
    char tunables[4096];
    snprintf(tunables, sizeof tunables, "glibc.malloc.tcache_count=0%s%s", present ? ":" : "",
             present ? present : "");
    return set("GLIBC_TUNABLES", tunables);
}

sb_status sb_prepare_traced_run(void *run) {
    const sb_traced_run *self = run;
    if (self->is_for_check) {
        SB_TRY(take_trackers_offline(self->tracing.folder));
        SB_TRY(set("PYTHONUNBUFFERED", "1")); /* or a run that is killed has no last lines */
    }
    if (self->tracing.fill != SB_NO_FILL)
        SB_TRY(bypass_allocator_cache());
    SB_TRY(sb_export_tracing(&self->tracing));
    return sb_prepare_launch(&(sb_run){.seed = self->seed, .flags = self->fixes ? 0 : SB_ONLY_OBSERVE});
}

sb_end_record sb_ending_of(sb_progress progress) {
    if (!progress.has_ended)
        return (sb_end_record){SB_CUT_OFF, 0};
    int status = progress.signal ? -progress.signal : progress.exit_status;
    return (sb_end_record){status ? SB_CRASHED : SB_FINISHED, status};
}
