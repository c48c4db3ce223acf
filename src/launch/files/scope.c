#include "launch/files/scope.h"

#include <pwd.h>
#include <stdio.h>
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
    {"CUPY_CACHE_DIR", ".", SB_PASSED_OVER},
    {"JAX_COMPILATION_CACHE_DIR", ".", SB_PASSED_OVER},
    {"NUMBA_CACHE_DIR", ".", SB_PASSED_OVER},
    {"PYTHONPYCACHEPREFIX", ".", SB_PASSED_OVER},
    {"PYTORCH_KERNEL_CACHE_PATH", ".", SB_PASSED_OVER},
    {"TORCHINDUCTOR_CACHE_DIR", ".", SB_PASSED_OVER},
    {"TORCH_EXTENSIONS_DIR", ".", SB_PASSED_OVER},
    {"TRITON_CACHE_DIR", ".", SB_PASSED_OVER},
    {"TRITON_HOME", ".triton", SB_PASSED_OVER},
    {"HOME", ".cupy", SB_PASSED_OVER},
    {"HOME", ".nv", SB_PASSED_OVER},
    {"HOME", ".triton", SB_PASSED_OVER},
    {"HOME", ".cache/torch_extensions", SB_PASSED_OVER},
    {"XDG_CACHE_HOME", "torch_extensions", SB_PASSED_OVER},
    {"HF_HOME", ".", SB_IN_SHARED_CACHE},
    {"HF_HUB_CACHE", ".", SB_IN_SHARED_CACHE},
    {"HF_DATASETS_CACHE", ".", SB_IN_SHARED_CACHE},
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

static bool find_folder(const char *base, const char *below, const char *working, char folder[PATH_MAX]) {
    char absolute[PATH_MAX], joined[PATH_MAX];
    return base && *base && sb_join_path(absolute, *base == '/' ? "/" : working, base) &&
           sb_join_path(joined, absolute, below) && sb_resolve_path(joined, true, getpid(), folder);
}

/* People also point these variables at /tmp or a scratch folder, which holds their checkpoints too. */
static bool is_named_like_a_cache(const char *folder) {
    static const char *const words[] = {"cache", "cupy", "extensions", "inductor", "numba", ".nv", "triton"};
    for (size_t i = 0; i < SB_COUNT_OF(words); i++)
        if (strcasestr(strrchr(folder, '/'), words[i]))
            return true;
    return false;
}

/* Inductor's default is named after the user, in the folder that Python takes for temporary. */
static bool add_inductor_caches(sb_scope *scope, const char *working) {
    const struct passwd *account = getpwuid(geteuid());
    const char *users[] = {getenv("LOGNAME"), getenv("USER"), account ? account->pw_name : NULL};
    const char *temporary[] = {getenv("TMPDIR"), getenv("TEMP"), getenv("TMP"), "/tmp"};
    char name[NAME_MAX + 1], folder[PATH_MAX];
    size_t first = 0;
    while (first < SB_COUNT_OF(users) && !(users[first] && *users[first]))
        first++;
    if (first < SB_COUNT_OF(users))
        snprintf(name, sizeof name, "torchinductor_%s", users[first]);
    else
        snprintf(name, sizeof name, "torchinductor_uid_%u", geteuid());
    for (size_t i = 0; i < SB_COUNT_OF(temporary); i++)
        if (find_folder(temporary[i], name, working, folder) &&
            !add_unless_around(scope, folder, SB_PASSED_OVER, working))
            return false;
    return true;
}

static bool add_caches(sb_scope *scope, const char *working) {
    char folder[PATH_MAX];
    if (!add_inductor_caches(scope, working))
        return false;
    for (size_t i = 0; i < SB_COUNT_OF(caches); i++)
        if (find_folder(getenv(caches[i].variable), caches[i].below, working, folder) &&
            (caches[i].region != SB_PASSED_OVER || is_named_like_a_cache(folder)) &&
            !add_unless_around(scope, folder, caches[i].region, working))
            return false;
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
    return rule->region;
}
