#ifndef SB_LAUNCH_KEEPER_TITLE_H
#define SB_LAUNCH_KEEPER_TITLE_H

/* Changes what ps shows for this process, so that killing a check by name spares its keeper. It overwrites
 * the strings of argv. */
void sb_set_title(const char *title);

#endif
