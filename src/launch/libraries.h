/* What `run` knows of particular Python libraries. */
#ifndef SB_LAUNCH_LIBRARIES_H
#define SB_LAUNCH_LIBRARIES_H

#include "core/base.h"

/* A module whose import earns a note. */
typedef struct {
    const char *module, *note, *title;
} sb_noted_library;

extern const sb_noted_library sb_noted_libraries[];
extern const size_t sb_noted_library_count;

/* Whether an unseeded random.Random() made in this module gets a stream, or keeps real entropy. */
bool sb_seeds_private_generator(const char *module, bool is_users);

typedef struct {
    const char *module, *title;
    const char *oldest, *newest; /* supported releases */
} sb_supported_framework;

/* By the name of its top module. NULL if there is none of that name. */
const sb_supported_framework *sb_find_framework(const char *module);

/* Negative if the version is too old or unreadable, 0 if it is supported, positive if it is newer. */
int sb_compare_version(const sb_supported_framework *framework, const char *version);

#endif
