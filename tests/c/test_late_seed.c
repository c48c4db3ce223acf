/* A draw is too early only if the seed that follows would have cured it. */
#include <unistd.h>

#include "check.h"
#include "diagnose/diff.h"
#include "tracing.h"

#define GENERATOR "Python's global generator"

enum { DRAW_LINE = 1, CONSTANT = 1, VARYING = 2 };

static void write_run(const char *name, unsigned seeds, uint32_t side) {
    made_trace trace;
    begin_trace(&trace, ".", name);
    go_to(&trace, "/train.py", DRAW_LINE, "");
    add_note(&trace, "unseeded-draw", GENERATOR, SB_NOTE_RUN_CURES, 0);
    go_to(&trace, "/train.py", 2, "");
    if (seeds & VARYING)
        add_note(&trace, "seed", GENERATOR, SB_NOTE_HAS_VALUE, side);
    go_to(&trace, "/train.py", 3, "");
    if (seeds & CONSTANT)
        add_note(&trace, "seed", GENERATOR, SB_NOTE_HAS_VALUE, 7);
    made_tensor batch = {.bits = side};
    add_checkpoint(&trace, SB_WEIGHTS, 1, add_op(&trace, "add", 0, batch, batch, 0));
    end_trace(&trace, 0);
}

static bool draw_is_blamed_as(sb_cause_id cause, unsigned seeds) {
    static sb_report report;
    report = (sb_report){0};
    write_run("a", seeds, 0);
    write_run("b", seeds, 1);
    sb_diff("a", "b", &report);
    remove_folder("a");
    remove_folder("b");
    const sb_finding *first = report.findings.items;
    return report.findings.count && first->line == DRAW_LINE && first->cause == cause;
}

int main(void) {
    char scratch[PATH_MAX];
    make_scratch_folder(scratch);
    CHECK(chdir(scratch) == 0);
    CHECK(draw_is_blamed_as(SB_CAUSE_UNSEEDED_GENERATOR, 0));
    CHECK(draw_is_blamed_as(SB_CAUSE_UNSEEDED_GENERATOR, VARYING));
    CHECK(draw_is_blamed_as(SB_CAUSE_LATE_SEED, CONSTANT));
    CHECK(draw_is_blamed_as(SB_CAUSE_LATE_SEED, CONSTANT | VARYING));
    remove_folder(scratch);
    return check_summary();
}
