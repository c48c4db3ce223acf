#ifndef SB_LAUNCH_INSTALLED_H
#define SB_LAUNCH_INSTALLED_H

#include "core/base.h"

/* Whether an installer's record in `folder` lists `file`, which is relative to it. That tells a library from
 * the user's code in a folder that `pip install --target` has filled. */
bool sb_installer_lists(const char *folder, const char *file);

#endif
