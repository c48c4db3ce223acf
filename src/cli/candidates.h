/* What may come next on a command line, for the scripts that `samebits completion` prints. */
#ifndef SB_CLI_CANDIDATES_H
#define SB_CLI_CANDIDATES_H

/* The scripts run `samebits __complete WORD...`, with the words up to and including the cursor's. */
#define SB_CANDIDATES_REQUEST "__complete"

/* The first line is "files", "folders", "words", or "command N" if the user's own command begins after N
 * words. Candidates follow, one a line. `current` is the word at the cursor. */
void sb_print_candidates(char *const *words, int count, const char *current);

#endif
