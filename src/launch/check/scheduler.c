#include "launch/check/scheduler.h"

#include <limits.h>
#include <stdlib.h>

#include "core/base.h"

static int number_in(const char *variable) {
    const char *text = getenv(variable);
    if (!text || *text < '0' || *text > '9')
        return -1;
    char *end;
    long number = strtol(text, &end, 10);
    return *end || number > INT_MAX ? -1 : (int)number;
}

sb_task sb_own_task(void) {
    /* Some schedulers put the node's number in RANK, so WORLD_SIZE need not count the commands. */
    if (number_in("RANK") >= 0)
        return (sb_task){number_in("RANK"), (int)sb_max(number_in("WORLD_SIZE"), 1), false};
    /* Under Slurm, mpirun's ranks on one node share SLURM_PROCID. */
    static const char *const variables[][2] = {{"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
                                               {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"},
                                               {"PMI_RANK", "PMI_SIZE"},
                                               {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"}};
    for (size_t i = 0; i < SB_COUNT_OF(variables); i++) {
        sb_task task = {number_in(variables[i][0]), number_in(variables[i][1]), true};
        if (task.number >= 0 && task.count > 1)
            return task;
    }
    return (sb_task){-1, 1, false};
}
