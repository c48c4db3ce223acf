#include "launch/process.h"

#include <stdlib.h>
#include <unistd.h>

#include "launch/siblings.h"

/* Rank 0 adds nothing, so a lone process draws the same numbers with and without a scheduler. */
static sb_role with_rank(sb_role role) {
    static const char *const variables[] = {"RANK",         "LOCAL_RANK",         "NODE_RANK",
                                            "SLURM_PROCID", "PMI_RANK",           "OMPI_COMM_WORLD_RANK",
                                            "PMIX_RANK",    "MV2_COMM_WORLD_RANK"};
    for (size_t i = 0; i < SB_COUNT_OF(variables); i++) {
        const char *value = getenv(variables[i]);
        long long rank = value ? strtoll(value, NULL, 10) : 0;
        if (rank > 0)
            role = sb_child_role(role, variables[i], (uint64_t)rank);
    }
    return role;
}

sb_role sb_join_run(const sb_run *run, const char *script) {
    /* Arguments never count, as they name output folders and ports. The script's name counts where a shell
     * starts it, so that a step which runs only on a cold cache does not renumber the training. */
    bool is_command = run->command == getpid();
    sb_role kind = with_rank(sb_child_role(run->role, run->named || is_command ? "" : script, 0));
    if (!is_command)
        sb_wait_for_elder_siblings(run->ledger);
    uint64_t ordinal = sb_ledger_enter(run->ledger, kind);
    sb_release_younger_siblings(run->ledger);
    return sb_child_role(kind, "process", ordinal);
}

sb_role sb_first_process_role(void) {
    return sb_child_role(with_rank(sb_child_role(SB_ROOT_ROLE, "", 0)), "process", 0);
}
