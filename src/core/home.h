#ifndef SB_CORE_HOME_H
#define SB_CORE_HOME_H

#include "core/base.h"

/* Finds a file that is installed with samebits, such as "libsamebits_cuda.so" or "_boot/sitecustomize.py":
 * beside the running code, or in the Python package that belongs to the running command.
 * Writes its absolute path. False if there is none. */
bool sb_find_installed(const char *name, char *path, size_t capacity);

#endif
