/* The variables that a run's processes must have. */
#ifndef SB_LAUNCH_ENVIRONMENT_H
#define SB_LAUNCH_ENVIRONMENT_H

#include "launch/run.h"

typedef struct {
    const char *(*get)(void *context, const char *name); /* NULL if unset */
    bool (*set)(void *context, const char *name, const char *value);
    void *context;
} sb_environment;

/* Makes every Python that starts in this environment join the run. `boot` is the start-up hook's folder. */
sb_status sb_export_run(const sb_run *run, const char *boot, sb_environment environment);

/* Whether this value of PYTHONHASHSEED, which may be NULL, is the one that the run gives. */
bool sb_is_derived_hash_seed(const sb_run *run, const char *value);

/* Whether this value of PYTHONHASHSEED is one to keep: fixed, and not merely derived by the run that this
 * value of SB_RUN_VARIABLE describes. Either may be NULL. */
bool sb_is_users_hash_seed(const char *value, const char *enclosing_run);

/* Whether this process started with a fixed PYTHONHASHSEED. Setting it later has no effect. */
bool sb_started_with_hash_seed(void);

#endif
