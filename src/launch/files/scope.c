#include "launch/files/scope.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launch/files/state.h"

/* A folder is `variable`/`below`, if that variable is set. */
static const struct {
    const char *variable, *below;
    sb_region region;
} caches[] = {
    /* Compiled code. It holds no work of the user's, and its indexes must stay in step with its new files. */
    {"CUDA_CACHE_PATH", ".", SB_PASSED_OVER},
    {"TRITON_CACHE_DIR", ".", SB_PASSED_OVER},
    {"TORCHINDUCTOR_CACHE_DIR", ".", SB_PASSED_OVER},
    {"TORCH_EXTENSIONS_DIR", ".", SB_PASSED_OVER},
    {"HOME", ".nv", SB_PASSED_OVER},
    {"HOME", ".triton", SB_PASSED_OVER},
    {"HOME", ".cache/torch_extensions", SB_PASSED_OVER},
    {"XDG_CACHE_HOME", "torch_extensions", SB_PASSED_OVER},
    {"HF_HOME", ".", SB_IN_SHARED_CACHE},
    {"TORCH_HOME", ".", SB_IN_SHARED_CACHE},
    {"XDG_CACHE_HOME", ".", SB_IN_SHARED_CACHE},
    {"HOME", ".cache", SB_IN_SHARED_CACHE},
};

static bool add(sb_scope *scope, const char *folder, sb_region region) {
    sb_scope_rule *rules = realloc(scope->rules, (scope->count + 1) * sizeof *rules);
    if (!rules)
        return false;
    scope->rules = rules;
    rules[scope->count] = (sb_scope_rule){strdup(folder), region};
    return rules[scope->count++].folder != NULL;
}

/* A rule for a folder around the working folder would switch the protection off. */
static bool add_unless_around(sb_scope *scope, const char *folder, sb_region region, const char *working) {
    char resolved[PATH_MAX];
    return !sb_resolve_path(folder, true, getpid(), resolved) || sb_path_within(working, resolved) ||
           add(scope, resolved, region);
}

static bool add_kept(sb_scope *scope, const char *const *kept) {
    char resolved[PATH_MAX];
    for (; kept && *kept; kept++)
        for (int follows = 0; follows < 2; follows++)
            if (sb_resolve_path(*kept, follows, getpid(), resolved) && !add(scope, resolved, SB_PASSED_OVER))
                return false;
    return true;
}

static bool add_own(sb_scope *scope, const char *working, const char *run_folder) {
    char folder[PATH_MAX];
    sb_parent_path(folder, run_folder);
    bool added = add_unless_around(scope, run_folder, SB_PASSED_OVER, working) &&
                 add_unless_around(scope, folder, SB_PASSED_OVER, working);
    for (int rank = 0; added && rank < SB_STATE_ROOTS; rank++)
        if (sb_find_state_root(rank, false, folder))
            added = add_unless_around(scope, folder, SB_PASSED_OVER, working);
    return added;
}

static bool add_caches(sb_scope *scope, const char *working) {
    char folder[PATH_MAX];
    for (size_t i = 0; i < SB_COUNT_OF(caches); i++) {
        const char *base = getenv(caches[i].variable);
        if (base && *base == '/' && sb_join_path(folder, base, caches[i].below) &&
            !add_unless_around(scope, folder, caches[i].region, working))
            return false;
    }
    return true;
}

sb_status sb_make_scope(const char *working, const char *run_folder, const char *const *kept,
                        sb_scope *scope) {
    static const char *const system[] = {"/dev", "/proc", "/sys"};
    *scope = (sb_scope){NULL, 0};
    bool is_root = strcmp(working, "/") == 0;
    bool added = add_kept(scope, kept) && add_own(scope, working, run_folder) && add_caches(scope, working) &&
                 (is_root || add(scope, working, SB_INSIDE)); /* which may be in /dev/shm */
    for (size_t i = 0; added && i < SB_COUNT_OF(system); i++)
        added = add(scope, system[i], SB_PASSED_OVER);
    added = added && add(scope, "/", is_root ? SB_INSIDE : SB_OUTSIDE);
    return added ? SB_OK : sb_fail(SB_OUT_OF_MEMORY, "out of memory");
}

sb_region sb_region_of(const sb_scope *scope, const char *path) {
    const sb_scope_rule *rule = scope->rules;
    while (rule + 1 < scope->rules + scope->count && !sb_path_within(path, rule->folder))
        rule++;
    /* Inductor's default cache is named after the user, in whichever folder Python takes for temporary. */
    if (rule->region == SB_OUTSIDE && strstr(path, "/torchinductor_"))
        return SB_PASSED_OVER;
    return rule->region;
}
