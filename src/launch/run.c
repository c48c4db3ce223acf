#include "launch/run.h"

#include <errno.h>
#include <inttypes.h>
#include <samebits/version.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

#include "diagnose/notes.h"

static bool parse_whole_number(const char *text, uint64_t *value) {
    if (!*text || text[strspn(text, "0123456789")])
        return false;
    errno = 0;
    *value = strtoull(text, NULL, 10);
    return errno == 0;
}

sb_status sb_choose_seed(const char *text, uint64_t *seed, bool *by_default) {
    const char *source = text ? "the seed" : SB_SEED_VARIABLE;
    const char *inherited = getenv(SB_SEED_VARIABLE);
    if (!text && inherited && *inherited)
        text = inherited;
    *seed = 0;
    *by_default = !text;
    if (!text || parse_whole_number(text, seed))
        return SB_OK;
    if (strcmp(text, "random") != 0)
        return sb_fail(SB_INVALID, "%s must be a whole number from 0 to 2^64 - 1, or 'random', not '%s'",
                       source, text);
    uint32_t short_enough_to_type;
    if (getrandom(&short_enough_to_type, sizeof short_enough_to_type, 0) < 0)
        return sb_fail(SB_SYSTEM_ERROR, "cannot draw a random seed: %s", strerror(errno));
    *seed = short_enough_to_type;
    return SB_OK;
}

sb_status sb_parse_threads(const char *text, int *threads) {
    uint64_t count;
    if (!parse_whole_number(text, &count) || count < 1 || count > SB_MAX_THREADS)
        return sb_fail(SB_INVALID, "the thread count must be a whole number from 1 to %d, not '%s'",
                       SB_MAX_THREADS, text);
    *threads = (int)count;
    return SB_OK;
}

static void warn_of_array_job(sb_text *text) {
    /* LSF and Grid Engine set theirs in ordinary jobs too. */
    static const struct {
        const char *name, *outside_arrays;
    } variables[] = {{"SLURM_ARRAY_TASK_ID", ""},  {"PBS_ARRAY_INDEX", ""},
                     {"PBS_ARRAYID", ""},          {"LSB_JOBINDEX", "0"},
                     {"SGE_TASK_ID", "undefined"}, {"AWS_BATCH_JOB_ARRAY_INDEX", ""},
                     {"JOB_COMPLETION_INDEX", ""}};
    for (size_t i = 0; i < SB_COUNT_OF(variables); i++) {
        const char *task = getenv(variables[i].name);
        if (task && *task && strcmp(task, variables[i].outside_arrays) != 0) {
            sb_append(text, "\n");
            sb_describe_note("array-job", (const char *[]){task, variables[i].name}, 2, text);
            return;
        }
    }
}

void sb_announce_run(const sb_run *run, bool seed_by_default, sb_text *text) {
    sb_append(text, "samebits: seed %" PRIu64, run->seed);
    cpu_set_t allowed;
    if (run->threads)
        sb_append(text, ", %d thread%s", run->threads, run->threads == 1 ? "" : "s");
    else if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        sb_append(text, ", %d CPU%s", CPU_COUNT(&allowed), CPU_COUNT(&allowed) == 1 ? "" : "s");
    if (seed_by_default)
        warn_of_array_job(text);
}

/* The variable holds these numbers in hexadecimal, each followed by a colon. */
enum { VERSION, SEED, THREADS, FLAGS, OWNER, DESCRIPTOR, TOKEN, COMMAND, NAMED, ROLE, FIELDS = ROLE + 4 };

void sb_encode_run(const sb_run *run, char text[SB_RUN_TEXT_SIZE]) {
    uint64_t fields[FIELDS] = {[VERSION] = SB_NUMERICS_VERSION,
                               [SEED] = run->seed,
                               [THREADS] = (unsigned)run->threads,
                               [FLAGS] = run->flags,
                               [OWNER] = (unsigned)run->ledger.owner,
                               [DESCRIPTOR] = (unsigned)run->ledger.descriptor,
                               [TOKEN] = run->ledger.token,
                               [COMMAND] = (unsigned)run->command,
                               [NAMED] = run->named};
    for (int i = 0; i < 4; i++)
        fields[ROLE + i] = run->role.word[i];
    sb_text encoded = sb_text_in(text, SB_RUN_TEXT_SIZE);
    for (int i = 0; i < FIELDS; i++)
        sb_append(&encoded, "%" PRIx64 ":", fields[i]);
}

static bool read_fields(const char *text, uint64_t fields[FIELDS]) {
    for (int i = 0; i < FIELDS; i++) {
        char *end;
        fields[i] = strtoull(text, &end, 16);
        if (end == text || *end != ':')
            return false;
        text = end + 1;
    }
    return !*text;
}

sb_status sb_decode_run(const char *text, sb_run *run) {
    uint64_t fields[FIELDS];
    if (!read_fields(text, fields) || fields[VERSION] != SB_NUMERICS_VERSION ||
        fields[THREADS] > SB_MAX_THREADS)
        return sb_fail(SB_INVALID, SB_RUN_VARIABLE " is damaged, or was set by another version of samebits");
    *run = (sb_run){.seed = fields[SEED],
                    .threads = (int)fields[THREADS],
                    .flags = (unsigned)fields[FLAGS],
                    .ledger = {(int)fields[OWNER], (int)fields[DESCRIPTOR], fields[TOKEN]},
                    .command = (int)fields[COMMAND],
                    .named = fields[NAMED] != 0};
    for (int i = 0; i < 4; i++)
        run->role.word[i] = (uint32_t)fields[ROLE + i];
    return SB_OK;
}
