/* A shell starts `python a.py & python a.py &` in order, but the two reach the start-up hook in either.
 * So that they are numbered as they were started, the younger waits for the elder: for a second at most. */
#ifndef SB_LAUNCH_SIBLINGS_H
#define SB_LAUNCH_SIBLINGS_H

#include "launch/ledger.h"

void sb_wait_for_elder_siblings(sb_ledger ledger);
void sb_release_younger_siblings(sb_ledger ledger);

#endif
