/* What a system call is about to do to the files. */
#ifndef SB_LAUNCH_FILES_CHANGE_H
#define SB_LAUNCH_FILES_CHANGE_H

#include <limits.h>

#include "core/status.h"

typedef enum {
    SB_CHANGES_NOTHING,
    SB_CREATES, /* unless it exists */
    SB_WRITES,  /* if it exists */
    SB_CREATES_OR_WRITES,
    SB_SETS_ATTRIBUTES,
    SB_REMOVES,
    /* These have a destination. */
    SB_LINKS,
    SB_RENAMES,
    SB_RENAMES_TO_NEW,
    SB_EXCHANGES
} sb_change_kind;

typedef struct {
    sb_change_kind kind;
    char path[PATH_MAX], destination[PATH_MAX]; /* absolute, with links resolved */
} sb_change;

/* The change goes ahead only if `allow` succeeds. */
typedef struct {
    sb_status (*allow)(void *context, const sb_change *change);
    void *context;
} sb_gate;

#endif
