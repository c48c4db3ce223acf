/* The search among suspects, with reruns whose guilty lines are known. */
#include "check.h"
#include "diagnose/pinning.h"
#include "tracing.h"

enum { SUSPECTS = 7 };

static const char *const kinds[SUSPECTS] = {"entropy", "entropy",      "set-order", "listing",
                                            "arrival", "finish-order", "system"};
static char scratch[PATH_MAX];
static made_trace traces[2];
static sb_suspect suspects[SUSPECTS];

static sb_status open_pair(bool differs, sb_pair *pair) {
    SB_TRY(sb_open_kept_trace(traces[0].folder, &pair->runs[0]));
    SB_TRY(sb_open_kept_trace(traces[differs].folder, &pair->runs[1]));
    sb_compare(pair);
    return SB_OK;
}

/* The runs agree once every guilty suspect is pinned. */
static sb_status rerun(void *guilty, const sb_pins *pins, sb_pair *pair) {
    bool differs = *(unsigned *)guilty >> SUSPECTS;
    for (int i = 0; i < SUSPECTS; i++)
        differs |= *(unsigned *)guilty >> i & 1 && !sb_has_pin(pins, sb_pin_of(&suspects[i]));
    return open_pair(differs, pair);
}

static unsigned convicted(unsigned guilty, const sb_root *root) {
    sb_conviction conviction;
    must(sb_convict((sb_reruns){rerun, &guilty}, &(sb_pins){0}, &(sb_suspects){suspects, SUSPECTS, SUSPECTS},
                    root, &conviction));
    unsigned found = 0;
    for (size_t i = 0; i < conviction.count; i++)
        found |= 1u << (conviction.culprits[i] - suspects);
    sb_free_pair(&conviction.pair);
    return found;
}

int main(void) {
    make_scratch_folder(scratch);
    for (int side = 0; side < 2; side++) {
        begin_trace(&traces[side], scratch, side ? "second" : "first");
        go_to(&traces[side], "/train.py", 20, "");
        made_tensor data = {.bits = (uint64_t)side};
        add_checkpoint(&traces[side], SB_WEIGHTS, 1, add_op(&traces[side], "mm", 0, data, data, 0));
        end_trace(&traces[side], 0);
    }
    sb_pair pair = {0};
    static sb_roots roots;
    must(open_pair(true, &pair));
    must(sb_find_roots(&pair, &roots));
    CHECK(roots.count == 1 && roots.items[0].kind == SB_ROOT_ENTRY);

    for (uint32_t i = 0; i < SUSPECTS; i++)
        suspects[i] = (sb_suspect){sb_note_kind_named(kinds[i]),
                                   {.subject = "", .place = {"/train.py", .line = i + 1}},
                                   NULL,
                                   NULL,
                                   false};
    for (unsigned guilty = 1; guilty < 1u << SUSPECTS; guilty++)
        CHECK_THAT(convicted(guilty, roots.items) == guilty, "guilty %x", guilty);
    CHECK(convicted(1u << SUSPECTS, roots.items) == 0);

    /* Of the lines that draw from one generator, the first that matters is blamed. */
    for (int i = 0; i < SUSPECTS; i++)
        suspects[i].kind = sb_note_kind_named("unseeded-draw");
    for (unsigned guilty = 1; guilty < 1u << SUSPECTS; guilty++)
        CHECK_THAT(convicted(guilty, roots.items) == (guilty & -guilty), "guilty %x", guilty);
    sb_free_pair(&pair);
    remove_folder(scratch);
    return check_summary();
}
