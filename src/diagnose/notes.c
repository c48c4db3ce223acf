#include "diagnose/notes.h"

#include <string.h>

#include "diagnose/characters.h"

/* Each {} takes the next detail. */
static const struct {
    const char *name, *wording;
} notes[] = {
    {"array-job", "this is task {} of an array job, and every task has the default seed: if they should "
                  "differ, pass --seed \"${}\""},
    {"listing", "{}: this directory listing was put in a fixed order (--keep-listing-order leaves it alone)"},
    {"sample-streams",
     "each sample of a loader draws from streams of its own, so that the number of workers "
     "does not matter; the draws differ from a plain run's (--keep-worker-streams keeps those)"},
    {"iterable", "{} is an iterable data set, which decides for itself what each worker yields: its batches "
                 "repeat only with the same number of workers"},
    {"replay", "{} cannot skip ahead, so resuming loads it again up to batch {}"},
    {"persistent",
     "{} has persistent workers with streams of their own, which cannot be saved: a resumed run "
     "will differ from an unbroken one"},
    {"not-restored", "the saved state has a generator at {}, and this process has none there: if the script "
                     "makes it later and draws from it, the resumed run will differ from an unbroken one"},
    {"other-seed", "this state was saved under --seed {}: without that seed, the order of sets and unseeded "
                   "generators that are made from now on will differ from an unbroken run's"},
    {"switch", "{}: ignored {}, so that the run repeats"},
    {"strictness", "{}: ignored warn_only=False in favour of samebits's own warn-only option"},
    {"unknown-keras",
     "Keras {} is not laid out as this samebits expects: its data sets' workers may still race"},
    {"uncompiled", "{}: this function runs without XLA, whose {} does not repeat"},
    {"workers-in-turn", "{}: this data set's batches are made one at a time, since they share {}; with "
                        "use_multiprocessing=True its workers stay parallel"},
    {"privacy", "{} is loaded: noise drawn from a seed that others know gives no privacy, so do not "
                "release what this run trains"},
    {"extension",
     "cannot vouch for the CUDA kernels in {}: if they add with atomics, the run will not repeat"},
    {"unsupported-version", "{} {} is not supported: install a version from {} to {}"},
    {"new-version", "{} {} is newer than this samebits, which supports {} to {}: carrying on, untested"},
    {"compiled", "{}: XLA compiles this function, so its own code runs in the place of our {}: remove "
                 "jit_compile=True to reach our kernels"},
    {"ignored-hash-seed", "a Python started with -E or -I ignores PYTHONHASHSEED, so the order of its "
                          "sets of strings still varies"},
    {"late-hash-seed", "enable() came too late for the hash seed, so the order of sets of strings still "
                       "varies: set PYTHONHASHSEED=0 before Python starts, or use samebits run"},
    {"late-draws", "enable() came too late for what was already drawn from {}'s unseeded generator: call it "
                   "first, or use samebits run"},
    {"late-cuda", "enable() came after CUDA had started, perhaps too late for cuBLAS's workspace and cuDNN's "
                  "choice of kernels: call it first, or use samebits run"},
    {"late-xla",
     "enable() came after JAX had started on the GPU, and XLA keeps the kernels that it has chosen "
     "by timing them: call it first, or use samebits run"},
    {"rank-order", "this DistributedDataParallel {}, so its gradients are not added in rank order: their "
                   "bits can change with the bucket size and the topology"},
};

static bool fill_in(const char *wording, const char *const *details, size_t count, sb_text *text) {
    size_t used = 0;
    sb_append(text, "samebits: ");
    for (const char *gap; (gap = strstr(wording, "{}")); wording = gap + 2) {
        if (used == count)
            return false;
        sb_append(text, "%.*s", (int)(gap - wording), wording);
        sb_append_plainly(details[used++], text);
    }
    sb_append(text, "%s", wording);
    return used == count;
}

bool sb_describe_note(const char *name, const char *const *details, size_t count, sb_text *text) {
    for (size_t i = 0; i < SB_COUNT_OF(notes); i++)
        if (strcmp(name, notes[i].name) == 0)
            return fill_in(notes[i].wording, details, count, text);
    return false;
}
