/* Runs of several ranks: who is blamed, parts that are put together, and ranks that are lost. */
#include "check.h"
#include "diagnose/diff.h"
#include "launch/check/scheduler.h"
#include "tracing.h"

enum { RANKS = 5, STEPS = 3, RACY_LINE = 1, SUM_LINE = 2, SEED_LINE = 3 };

/* A set of ranks has a bit for each. */
typedef struct {
    unsigned racy, reseeded, killed, failed, absent;
    bool sums_otherwise; /* from step 2 on, as the races are */
    bool has_parts, has_one_role, is_reversed;
    int lane_shift;
} job;

static char scratch[PATH_MAX];
static sb_report report;

static void write_rank(made_trace *trace, job plan, int rank) {
    begin_process(trace, SB_LEVEL_OP, plan.has_one_role ? -1 : rank + plan.lane_shift);
    join_group(trace, rank, RANKS);
    go_to(trace, "/train.py", SEED_LINE, "");
    add_note(trace, "seed", "a generator", SB_NOTE_HAS_VALUE, plan.reseeded >> rank & 1);
    made_tensor weights = {.bits = 1};
    for (uint32_t step = 1; step <= STEPS; step++) {
        made_tensor batch = {.bits = sb_mix((uint64_t)rank, step >= 2 && plan.reseeded >> rank & 1)};
        go_to(trace, "/train.py", RACY_LINE, "");
        made_tensor term = add_op(trace, "mm", 0, weights, batch, step == 2 && plan.racy >> rank & 1);
        go_to(trace, "/train.py", SUM_LINE, "");
        bool has_parted = step >= 2 && (plan.racy || plan.reseeded || plan.sums_otherwise);
        made_tensor sum = add_all_reduce(trace, step, RANKS, term, sb_mix(step, has_parted));
        weights = add_op(trace, "add_", 0, weights, sum, 0);
        add_checkpoint(trace, SB_WEIGHTS, step, weights);
    }
    if (plan.killed >> rank & 1)
        must(sb_close_writer(&trace->writer));
    else
        end_process(trace, plan.failed >> rank & 1 ? 3 : 0);
}

static void write_job(const char *name, job plan) {
    made_trace whole, part;
    begin_folder(&whole, scratch, name);
    for (int rank = 0; rank < RANKS; rank++) {
        char node[16];
        snprintf(node, sizeof node, "node-%d", plan.is_reversed ? RANKS - rank : rank);
        if (plan.absent >> rank & 1)
            continue;
        if (plan.has_parts)
            begin_folder(&part, whole.folder, node);
        write_rank(plan.has_parts ? &part : &whole, plan, rank);
        if (plan.has_parts)
            end_folder(&part, 0);
    }
    if (!plan.has_parts)
        end_folder(&whole, 0);
}

static sb_verdict diff_folders(const char *first, const char *second) {
    char paths[2][PATH_MAX + 32];
    snprintf(paths[0], sizeof *paths, "%s/%s", scratch, first);
    snprintf(paths[1], sizeof *paths, "%s/%s", scratch, second);
    report = (sb_report){0};
    sb_diff(paths[0], paths[1], &report);
    return report.verdict;
}

static void remove_within(const char *name) {
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "%s/%s", scratch, name);
    remove_folder(path);
}

static sb_verdict diff(job first, job second) {
    remove_within("a");
    remove_within("b");
    write_job("a", first);
    write_job("b", second);
    return diff_folders("a", "b");
}

static bool blames(sb_cause_id cause, uint32_t line, unsigned ranks) {
    const sb_finding *found = report.findings.items;
    return report.findings.count == 1 && found->cause == cause && found->line == line && found->step == 2 &&
           found->ranks.lowest == __builtin_ffs((int)ranks) - 1 &&
           found->ranks.has_others == (__builtin_popcount(ranks) > 1) &&
           found->collective_line == (ranks ? SUM_LINE : 0);
}

static void test_blame(job layout, job other_layout) {
    CHECK(diff(layout, other_layout) == SB_SAME && report.steps == STEPS);
    for (unsigned ranks = 1; ranks < 1u << RANKS; ranks += 3) {
        job racy = other_layout, reseeded = other_layout;
        racy.racy = reseeded.reseeded = ranks;
        CHECK_THAT(diff(layout, racy) == SB_DIFFERS &&
                       blames(SB_CAUSE_NONDETERMINISTIC_KERNEL, RACY_LINE, ranks),
                   "racy ranks %x", ranks);
        CHECK_THAT(diff(layout, reseeded) == SB_DIFFERS && blames(SB_CAUSE_VARYING_SEED, SEED_LINE, ranks),
                   "reseeded ranks %x", ranks);
    }
    other_layout.sums_otherwise = true;
    CHECK(diff(layout, other_layout) == SB_DIFFERS && blames(SB_CAUSE_COLLECTIVE_ORDER, SUM_LINE, 0));
}

static void test_lost_ranks(bool has_parts) {
    for (int rank = 0; rank < RANKS; rank++) {
        const unsigned lost = 1u << rank;
        const job whole = {.has_parts = has_parts};
        const job losses[] = {{.killed = lost, .has_parts = has_parts},
                              {.failed = lost, .has_parts = has_parts},
                              {.absent = lost, .has_parts = has_parts}};
        char name[16];
        snprintf(name, sizeof name, "rank %d", rank);
        for (size_t i = 0; i < SB_COUNT_OF(losses); i++) {
            CHECK(diff(whole, losses[i]) == SB_TROUBLE && strstr(report.trouble, name));
            CHECK(diff_folders("b", "a") == SB_TROUBLE && diff_folders("b", "b") == SB_TROUBLE);
        }
        /* The sum is not blamed for what a rank that is not there may have brought to it. */
        CHECK(diff(losses[2], (job){.racy = lost, .absent = lost, .has_parts = has_parts}) == SB_DIFFERS &&
              report.findings.items[0].cause == SB_CAUSE_UNKNOWN);
    }
}

static void test_damaged_parts(void) {
    const job parts = {.has_parts = true};
    CHECK(diff(parts, parts) == SB_SAME);
    CHECK(diff_folders(".", ".") == SB_TROUBLE && strstr(report.trouble, "not the ranks of one job"));
    CHECK(diff_folders("a/node-1", "b/node-1") == SB_TROUBLE && strstr(report.trouble, "rank 0, one of 5"));
    remove_within("b/node-3/" SB_RUN_FILE);
    CHECK(diff_folders("a", "b") == SB_TROUBLE && strstr(report.trouble, "node-3/run.sbt is missing"));
    remove_within("a/node-2/process-a-0.sbt");
    CHECK(diff_folders("a", "a") == SB_TROUBLE &&
          strstr(report.trouble, "node-2/process-a-0.sbt is missing"));
}

/* Tasks with no process group are counted by their scheduler. */
static void test_tasks_that_train_alone(void) {
    made_trace whole, part;
    begin_folder(&whole, scratch, "tasks");
    for (int task = 0; task < 2; task++) {
        begin_folder(&part, whole.folder, task ? "task-1" : "task-0");
        begin_process(&part, SB_LEVEL_STEP, task);
        add_checkpoint(&part, SB_WEIGHTS, 1, (made_tensor){.bits = 1});
        part.parts = 2;
        end_trace(&part, 0);
        CHECK(diff_folders("tasks", "tasks") == (task ? SB_SAME : SB_TROUBLE));
        CHECK(diff_folders("tasks/task-0", "tasks/task-0") == SB_SAME);
    }
}

static bool has_task(int number, int count, bool counts_commands) {
    sb_task task = sb_own_task();
    return task.number == number && task.count == count && task.counts_commands == counts_commands;
}

static void test_variables(void) {
    clearenv();
    setenv("SLURM_PROCID", "0", 1); /* as in a batch script */
    CHECK(has_task(-1, 1, false));
    setenv("SLURM_STEP_NUM_TASKS", "2", 1);
    CHECK(has_task(0, 2, true));
    setenv("OMPI_COMM_WORLD_RANK", "5", 1);
    setenv("OMPI_COMM_WORLD_SIZE", "16", 1);
    setenv("RANK", "99999999999", 1);
    CHECK(has_task(5, 16, true));
    setenv("RANK", "7", 1);
    setenv("WORLD_SIZE", "16", 1);
    CHECK(has_task(7, 16, false));
}

int main(void) {
    make_scratch_folder(scratch);
    const job together = {0}, apart = {.has_parts = true}, alike = {.has_parts = true, .has_one_role = true};
    test_blame(together, together);
    test_blame(together, apart);
    test_blame(apart, (job){.lane_shift = 2});
    test_blame(alike, (job){.has_parts = true, .has_one_role = true, .is_reversed = true});
    test_lost_ranks(false);
    test_lost_ranks(true);
    test_damaged_parts();
    test_tasks_that_train_alone();
    remove_folder(scratch);
    test_variables();
    return check_summary();
}
