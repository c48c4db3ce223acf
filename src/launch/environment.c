#include "launch/environment.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "trace/settings.h"

static const char *get(sb_environment environment, const char *name) {
    const char *value = environment.get(environment.context, name);
    return value ? value : "";
}

static sb_status set(sb_environment environment, const char *name, const char *value) {
    if (!environment.set(environment.context, name, value))
        return sb_fail(SB_OUT_OF_MEMORY, "cannot set %s", name);
    return SB_OK;
}

static sb_status set_number(sb_environment environment, const char *name, uint64_t number) {
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, number);
    return set(environment, name, text);
}

static bool is_fixed_hash_seed(const char *value) {
    return *value && strcmp(value, "random") != 0;
}

bool sb_is_derived_hash_seed(const sb_run *run, const char *value) {
    return value && strtoull(value, NULL, 10) == sb_hash_seed(run->seed);
}

bool sb_is_users_hash_seed(const char *value, const char *enclosing_run) {
    sb_run outer;
    return value && is_fixed_hash_seed(value) &&
           !(enclosing_run && sb_decode_run(enclosing_run, &outer) == SB_OK &&
             sb_is_derived_hash_seed(&outer, value));
}

static sb_status export_hash_seed(const sb_run *run, sb_environment environment) {
    if (sb_is_users_hash_seed(get(environment, "PYTHONHASHSEED"), get(environment, SB_RUN_VARIABLE)))
        return SB_OK;
    return set_number(environment, "PYTHONHASHSEED", sb_hash_seed(run->seed));
}

static sb_status export_hook(const char *boot, sb_environment environment) {
    if (strchr(boot, ':'))
        return sb_fail(SB_UNSUPPORTED, "PYTHONPATH cannot name %s: install samebits in a path with no colon",
                       boot);
    const char *present = get(environment, "PYTHONPATH");
    size_t first = strcspn(present, ":");
    if (first == strlen(boot) && strncmp(present, boot, first) == 0)
        return SB_OK;
    char *joined;
    if (asprintf(&joined, "%s%s%s", boot, *present ? ":" : "", present) < 0)
        return sb_fail(SB_OUT_OF_MEMORY, "cannot set PYTHONPATH");
    sb_status status = set(environment, "PYTHONPATH", joined);
    free(joined);
    return status;
}

/* With no count given, none is exported: torchrun and joblib share out the cores only if they find none. And
 * MKL_DYNAMIC=FALSE alone would make MKL count hyperthreads as cores. */
static sb_status export_threads(const sb_run *run, sb_environment environment) {
    static const char *const counts[] = {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS",
                                         "PJRT_NPROC"};
    /* Only the command's own start imposes the count: a script may give its children fewer. */
    for (size_t i = 0; run->threads && i < SB_COUNT_OF(counts); i++)
        if (run->command || !*get(environment, counts[i]))
            SB_TRY(set_number(environment, counts[i], (uint64_t)run->threads));
    if (run->threads || *get(environment, "OMP_NUM_THREADS") || *get(environment, "MKL_NUM_THREADS"))
        SB_TRY(set(environment, "MKL_DYNAMIC", "FALSE"));
    return set(environment, "OMP_DYNAMIC", "FALSE");
}

/* NCCL chooses by size and hardware, and NVLS adds in no fixed order. Of its algorithms, only the ring serves
 * every collective. The user's own choice holds, and goes with either of these. */
static sb_status export_collectives(sb_environment environment) {
    static const char *const choices[][2] = {{"NCCL_ALGO", "Ring"}, {"NCCL_PROTO", "Simple"}};
    for (size_t i = 0; i < SB_COUNT_OF(choices); i++)
        if (!*get(environment, choices[i][0]))
            SB_TRY(set(environment, choices[i][0], choices[i][1]));
    return SB_OK;
}

static sb_status export_switches(const sb_run *run, sb_environment environment) {
    /* cuBLAS repeats with either of two workspace settings; the smaller is slower. */
    if (strcmp(get(environment, "CUBLAS_WORKSPACE_CONFIG"), ":16:8") != 0)
        SB_TRY(set(environment, "CUBLAS_WORKSPACE_CONFIG", ":4096:8"));
    SB_TRY(export_collectives(environment));
    return export_threads(run, environment);
}

sb_status sb_export_run(const sb_run *run, const char *boot, sb_environment environment) {
    SB_TRY(export_hash_seed(run, environment));
    SB_TRY(export_hook(boot, environment));
    if (!(run->flags & SB_ONLY_OBSERVE))
        SB_TRY(export_switches(run, environment));
    const char *tracing = getenv(SB_TRACE_VARIABLE);
    if (tracing && !*get(environment, SB_TRACE_VARIABLE))
        SB_TRY(set(environment, SB_TRACE_VARIABLE, tracing));
    char encoded[SB_RUN_TEXT_SIZE];
    sb_encode_run(run, encoded);
    return set(environment, SB_RUN_VARIABLE, encoded);
}

bool sb_started_with_hash_seed(void) {
    static const char prefix[] = "PYTHONHASHSEED=";
    FILE *initial = fopen("/proc/self/environ", "re");
    if (!initial)
        return false;
    bool fixed = false;
    char *entry = NULL;
    for (size_t capacity = 0; !fixed && getdelim(&entry, &capacity, '\0', initial) > 0;)
        fixed = strncmp(entry, prefix, strlen(prefix)) == 0 && is_fixed_hash_seed(entry + strlen(prefix));
    free(entry);
    fclose(initial);
    return fixed;
}
