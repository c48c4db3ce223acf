/* Reports against those in tests/golden. With any argument, writes those anew. */
#include <unistd.h>

#include "check.h"
#include "diagnose/diff.h"
#include "tracing.h"

#define MODEL SB_GOLDEN_FOLDER "/model.py.txt"

typedef enum {
    CLEAN,
    RACY,
    UNSEEDED,
    OTHER_MACHINE,
    CRASHED,
    ODD_NAMES,
    ONE_RANK,
    SUM_ORDER,
    SCENARIOS
} scenario;

static const char *const names[SCENARIOS] = {"same",    "kernel",    "unseeded", "environment",
                                             "trouble", "odd-names", "one-rank", "collective-order"};

static void write_ranks(const char *name, scenario which, uint32_t side) {
    made_trace trace;
    begin_folder(&trace, ".", name);
    for (int rank = 0; rank < 3; rank++) {
        begin_process(&trace, SB_LEVEL_OP, rank);
        join_group(&trace, rank, 3);
        go_to(&trace, MODEL, 4, "decoder.up2");
        made_tensor batch = {.bits = (uint64_t)rank};
        made_tensor gradient = add_op(&trace, "upsample_bilinear2d_backward", SB_OP_BACKWARD, batch, batch,
                                      which == ONE_RANK && rank == 2 && side);
        go_to(&trace, MODEL, 3, "");
        add_checkpoint(&trace, SB_WEIGHTS, 1, add_all_reduce(&trace, 1, 3, gradient, side));
        end_process(&trace, 0);
    }
    end_folder(&trace, 0);
}

static void write_run(const char *name, scenario which, uint32_t side) {
    made_trace trace;
    begin_trace(&trace, ".", name);
    sb_write_fact(&trace.writer, "GPU", which == OTHER_MACHINE && side ? "NVIDIA A100" : "NVIDIA H100");
    sb_write_fact(&trace.writer, "threads", "8");
    go_to(&trace, MODEL, 1, "");
    add_note(&trace, "listing", "a directory listing",
             SB_NOTE_HAS_VALUE | SB_NOTE_RUN_CURES | (which == CLEAN ? SB_NOTE_IS_RISK : 0), 0);
    go_to(&trace, MODEL, 2, "");
    if (which == UNSEEDED)
        add_note(&trace, "entropy", "numpy.random.default_rng()", SB_NOTE_RUN_CURES, 0);
    made_tensor weights = {.bits = 1};
    add_checkpoint(&trace, SB_INITIAL_WEIGHTS, 1, weights);
    for (uint32_t step = 1; step <= 3; step++) {
        go_to(&trace, MODEL, 3, "encoder");
        made_tensor batch = {.bits = which == UNSEEDED ? side : 0};
        made_tensor hidden = add_op(&trace, "convolution", 0, batch, weights, which == OTHER_MACHINE && side);
        if (which == ODD_NAMES)
            go_to(&trace, "/caf\xc3\xa9/\"\\\xff\033[2J.py", 4, "up\n2");
        else
            go_to(&trace, MODEL, 4, "decoder.up2");
        bool races = (which == RACY || which == ODD_NAMES) && side && step > 1;
        made_tensor gradient =
            add_op(&trace, "upsample_bilinear2d_backward", SB_OP_BACKWARD, hidden, hidden, races);
        add_checkpoint(&trace, SB_GRADIENTS, step, gradient);
        weights = add_op(&trace, "add_", 0, weights, gradient, 0);
        add_checkpoint(&trace, SB_WEIGHTS, step, weights);
    }
    end_trace(&trace, which == CRASHED && side);
}

static void compare(const char *name, const char *suffix, char *made, bool rewrites) {
    static char golden[1 << 14];
    char path[PATH_MAX];
    for (char *folder; (folder = strstr(made, SB_GOLDEN_FOLDER));)
        memmove(folder, folder + strlen(SB_GOLDEN_FOLDER), strlen(folder + strlen(SB_GOLDEN_FOLDER)) + 1);
    snprintf(path, sizeof path, SB_GOLDEN_FOLDER "/%s.%s", name, suffix);
    FILE *file = fopen(path, rewrites ? "w+" : "r");
    if (file && rewrites)
        CHECK(fputs(made, file) >= 0 && fseek(file, 0, SEEK_SET) == 0);
    golden[file ? fread(golden, 1, sizeof golden - 1, file) : 0] = '\0';
    CHECK_THAT(strcmp(golden, made) == 0, "%s should not be:\n%s", path, made);
    if (file)
        fclose(file);
}

int main(int argc, char **argv) {
    (void)argv;
    static sb_report report;
    static char made[1 << 14];
    char scratch[PATH_MAX];
    make_scratch_folder(scratch);
    CHECK(chdir(scratch) == 0);
    for (scenario which = 0; which < SCENARIOS; which++) {
        for (uint32_t side = 0; side < 2; side++)
            (which >= ONE_RANK ? write_ranks : write_run)(side ? "b" : "a", which, side);
        report = (sb_report){0};
        sb_diff("a", "b", &report);
        for (int is_json = 0; is_json < 2; is_json++) {
            FILE *stream = fmemopen(made, sizeof made, "w");
            is_json ? sb_write_json_report(&report, stream)
                    : sb_write_text_report(&report, SB_GOLDEN_FOLDER, stream);
            fclose(stream);
            compare(names[which], is_json ? "json" : "txt", made, argc > 1);
        }
        if (which == OTHER_MACHINE || which == ODD_NAMES) {
            FILE *stream = fmemopen(made, sizeof made, "w");
            sb_write_html_report(&report, SB_GOLDEN_FOLDER, stream);
            fclose(stream);
            compare(names[which], "html", made, argc > 1);
        }
        remove_folder("a");
        remove_folder("b");
    }
    remove_folder(scratch);
    return check_summary();
}
