/* What the processes of one run share: a list of 128-bit keys. It numbers processes that have nothing else to
 * tell them apart, and lets a note be printed once. It is a file in memory, so nothing is left to clean up.
 */
#ifndef SB_LAUNCH_LEDGER_H
#define SB_LAUNCH_LEDGER_H

#include "numerics/philox.h"

typedef struct {
    int owner, descriptor; /* where to find it, for a process that did not inherit the descriptor */
    uint64_t token;        /* its first bytes, since pids and descriptors are reused */
} sb_ledger;

/* If the system refuses, the result is a ledger that is out of reach. */
sb_ledger sb_create_ledger(bool survive_exec);
bool sb_holds_ledger(sb_ledger ledger); /* whether this process has the descriptor */
void sb_close_ledger(sb_ledger ledger);

/* How often the key has been entered: 0 if the ledger is out of reach, as it is from another host. */
uint64_t sb_ledger_count(sb_ledger ledger, sb_bits128 key);
/* The same, and enters it once more, in one step. */
uint64_t sb_ledger_enter(sb_ledger ledger, sb_bits128 key);

#endif
