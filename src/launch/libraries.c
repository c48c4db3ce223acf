#include "launch/libraries.h"

#include <stdlib.h>
#include <string.h>

const sb_noted_library sb_noted_libraries[] = {
    {"opacus", "privacy", "Opacus"},
    {"tensorflow_privacy", "privacy", "TensorFlow Privacy"},
    {"jax_privacy", "privacy", "JAX Privacy"},
    {"diffprivlib", "privacy", "diffprivlib"},
    {"opendp", "privacy", "OpenDP"},
    {"pydp", "privacy", "PyDP"},
    {"pipeline_dp", "privacy", "PipelineDP"},
    {"fastDP", "privacy", "fastDP"},
    {"private_transformers", "privacy", "private-transformers"},
};

const size_t sb_noted_library_count = SB_COUNT_OF(sb_noted_libraries);

static bool is_within(const char *module, const char *package) {
    size_t length = strlen(package);
    return strncmp(module, package, length) == 0 && (module[length] == '\0' || module[length] == '.');
}

bool sb_seeds_private_generator(const char *module, bool is_users) {
    /* Each has a test which shows that its generators only shuffle or augment. The last makes the user's own,
     * inside torch.compile. */
    static const char *const tested[] = {"albumentations", "torch.utils.data", "torch._dynamo.variables"};
    for (size_t i = 0; i < SB_COUNT_OF(tested); i++)
        if (is_within(module, tested[i]))
            return true;
    /* Hugging Face draws cache keys here, and a source checkout of it looks like the user's code. */
    return is_users && !is_within(module, "datasets.fingerprint");
}

static long release_number(const char *version) {
    enum { LIMIT = 1000 };
    char *rest;
    long major = strtol(version, &rest, 10);
    long minor = *rest == '.' ? strtol(rest + 1, NULL, 10) : -1;
    return major >= 0 && major < LIMIT && minor >= 0 && minor < LIMIT ? major * LIMIT + minor : -1;
}

const sb_supported_framework *sb_find_framework(const char *module) {
    static const sb_supported_framework frameworks[] = {{"torch", "PyTorch", "2.10", "2.16"},
                                                        {"tensorflow", "TensorFlow", "2.18", "2.22"},
                                                        {"jax", "JAX", "0.10", "0.12"}};
    for (size_t i = 0; i < SB_COUNT_OF(frameworks); i++)
        if (strcmp(module, frameworks[i].module) == 0)
            return &frameworks[i];
    return NULL;
}

int sb_compare_version(const sb_supported_framework *framework, const char *version) {
    long release = release_number(version);
    return (release > release_number(framework->newest)) - (release < release_number(framework->oldest));
}
