/* Which paths are protected, and how. */
#ifndef SB_LAUNCH_FILES_SCOPE_H
#define SB_LAUNCH_FILES_SCOPE_H

#include "core/status.h"
#include "launch/files/paths.h"

typedef enum {
    SB_PASSED_OVER,
    SB_IN_SHARED_CACHE, /* as outside, but other jobs are expected to use it at the same time */
    SB_OUTSIDE,         /* what existed is put back, and what is new stays */
    SB_INSIDE           /* what is new is moved away, too */
} sb_region;

typedef struct {
    char *folder;
    sb_region region;
} sb_scope_rule;

typedef struct {
    sb_scope_rule *rules; /* the first that matches holds */
    size_t count;
} sb_scope;

/* Copies what it needs. A scope lasts as long as its process. */
sb_status sb_make_scope(const char *working, const char *run_folder, const char *const *kept,
                        sb_scope *scope);
sb_region sb_region_of(const sb_scope *scope, const char *path);

#endif
