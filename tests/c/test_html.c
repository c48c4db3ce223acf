/* The page: its timeline and modules, its size, and that users' text stays text in every report. */
#include <unistd.h>

#include "check.h"
#include "diagnose/advice.h"
#include "diagnose/diff.h"
#include "diagnose/secrets.h"
#include "tracing.h"

enum { LARGEST_PAGE = 2000000 };

/* Markup, an escape, a C1 control, a mark of direction, a byte that is no UTF-8, and half a character.
 */
#define HOSTILE "</pre><evil a=\"'>&amp;\033[2J\xc2\x9b\xe2\x80\x8f\xff\xe2\x82"

static sb_report report;
static char *page;

typedef void writer(const sb_report *report, const char *folder, FILE *stream);

static size_t write_with(writer *write) {
    size_t size;
    free(page);
    FILE *stream = open_memstream(&page, &size);
    write(&report, NULL, stream);
    fclose(stream);
    return size;
}

static void write_json(const sb_report *written, const char *folder, FILE *stream) {
    (void)folder;
    sb_write_json_report(written, stream);
}

static void enter_layer(made_trace *trace, uint32_t number) {
    char module[32];
    snprintf(module, sizeof module, "layer%u", number);
    go_to(trace, "model.py", 1, module);
}

/* Each step has a module of its own. Step `parting` races, unless that is 0. */
static void write_run(const char *name, uint32_t steps, uint32_t parting, int exit_status) {
    made_trace trace;
    begin_trace(&trace, ".", name);
    made_tensor weights = {.bits = 1};
    for (uint32_t step = 1; step <= steps; step++) {
        enter_layer(&trace, step);
        weights = add_op(&trace, "mm", 0, weights, weights, step == parting);
        add_checkpoint(&trace, SB_WEIGHTS, step, weights);
    }
    end_trace(&trace, exit_status);
}

static void diff_runs(uint32_t steps, uint32_t other_steps, uint32_t parting, int exit_status) {
    write_run("a", steps, 0, 0);
    write_run("b", other_steps, parting, exit_status);
    memset(&report, 0, sizeof report);
    sb_diff("a", "b", &report);
    remove_folder("a");
    remove_folder("b");
}

static void check_timeline(uint32_t steps, uint32_t parting, sb_mark mark) {
    const sb_timeline *timeline = &report.timeline;
    CHECK(timeline->first_step == 1 && timeline->last_step == steps);
    CHECK(timeline->cell_count > 0 && timeline->cell_count <= SB_MAX_CELLS);
    CHECK((parting - timeline->origin) % timeline->steps_per_cell == 0);
    CHECK(timeline->rows[SB_WEIGHTS].worst_from == parting);
    for (int cell = 0; cell < timeline->cell_count; cell++)
        CHECK(timeline->rows[SB_WEIGHTS].marks[cell] ==
              (cell < sb_cell_of(timeline, parting) ? SB_AGREES : mark));
}

static void test_a_cell_begins_where_the_runs_part(void) {
    static const uint32_t lengths[] = {2, 49, 50, 51, 98, 99, 100, 148};
    for (size_t i = 0; i < SB_COUNT_OF(lengths); i++) {
        uint32_t steps = lengths[i], partings[] = {1, 2, steps / 2, steps};
        for (size_t j = 0; j < SB_COUNT_OF(partings); j++) {
            diff_runs(steps, steps, partings[j], 0);
            check_timeline(steps, partings[j], SB_DISAGREES);
        }
    }
}

static void test_steps_of_one_run_count_only_if_the_other_finished(void) {
    diff_runs(9, 4, 0, 0);
    check_timeline(9, 5, SB_IN_ONE_RUN);
    diff_runs(9, 4, 3, 1);
    check_timeline(4, 3, SB_DISAGREES);
}

static void test_a_huge_trace_gives_a_small_page(void) {
    diff_runs(100000, 100000, 61234, 0);
    check_timeline(100000, 61234, SB_DISAGREES);
    CHECK(report.reach.count == SB_MAX_REACHED && report.reach.may_go_on);
    for (uint32_t i = 0; i < report.reach.count; i++)
        CHECK(report.reach.items[i].step == 61234 + i);
    CHECK(write_with(sb_write_html_report) < 50000);
    CHECK(strstr(page, "They part at step&nbsp;61234<") && strstr(page, ">layer61234<"));
    CHECK(!strstr(page, "layer61233"));
}

/* As in TensorFlow, each op has a lane that is named by its input. */
static void write_graph_run(const char *name, uint32_t steps, uint64_t chance) {
    made_trace trace;
    begin_trace(&trace, ".", name);
    made_tensor weights = {.bits = 1};
    for (uint32_t step = 1; step <= steps; step++) {
        enter_layer(&trace, step);
        weights.bits += step == 2 ? chance : 0;
        trace.lane = weights.bits;
        weights = add_op(&trace, "MatMul", 0, weights, weights, 0);
        trace.lane = MAIN_LANE;
        add_checkpoint(&trace, SB_WEIGHTS, step, weights);
    }
    end_trace(&trace, 0);
}

static void test_the_layers_of_a_graph_are_reached(void) {
    write_graph_run("a", 6, 0);
    write_graph_run("b", 3, 1);
    for (int side = 0; side < 2; side++) {
        memset(&report, 0, sizeof report);
        sb_diff(side ? "a" : "b", side ? "b" : "a", &report);
        CHECK(report.reach.count == 2 && strcmp(report.reach.items[0].module, "layer2") == 0);
        CHECK(report.reach.items[0].step == 2 && report.reach.items[1].step == 3);
    }
    remove_folder("a");
    remove_folder("b");
}

static void repeat(char *chars, size_t size, const char *piece) {
    for (size_t i = 0; i < size - 1; i++)
        chars[i] = piece[i % strlen(piece)];
    chars[size - 1] = '\0';
}

#define FILL(array) repeat(array, sizeof(array), piece)

static void fill_findings(sb_findings *findings, const char *path, const char *piece) {
    for (findings->count = 0; findings->count < SB_MAX_FINDINGS; findings->count++) {
        sb_finding *each = &findings->items[findings->count];
        *each = (sb_finding){.fixed_by_run = true, .line = 1, .inner_line = 1, .collective_line = 1};
        each->summary = each->why = each->fix = "constant";
        FILL(each->op), FILL(each->tensor), FILL(each->module), FILL(each->subject);
        FILL(each->collective), FILL(each->collective_file);
        snprintf(each->file, sizeof each->file, "%s", path);
        snprintf(each->inner_file, sizeof each->inner_file, "%s", path);
    }
}

static void fill_facts(sb_change *facts, size_t count, const char *piece) {
    for (size_t i = 0; i < count; i++)
        FILL(facts[i].name), FILL(facts[i].values[0]), FILL(facts[i].values[1]);
}

/* A file whose long path and whose first line are made of the piece too. */
static void write_source(char path[PATH_MAX], const char *piece) {
    char name[200], line[2000];
    FILL(name), FILL(line);
    for (char *slash; (slash = strchr(name, '/'));)
        *slash = '_';
    mkdir(name, 0700);
    snprintf(path, PATH_MAX, "%s/../%s/../%s/%s", name, name, name, name);
    FILE *file = fopen(path, "w");
    CHECK(file && fputs(line, file) >= 0 && fclose(file) == 0);
}

/* Every list is full, and every text as long as it can be. */
static void fill_report(sb_verdict verdict, const char *piece) {
    char path[PATH_MAX];
    write_source(path, piece);
    report.verdict = verdict;
    fill_findings(&report.findings, path, piece);
    fill_findings(&report.risks, path, piece);
    fill_facts(report.changes, report.change_count = SB_MAX_CHANGES, piece);
    fill_facts(report.facts, report.fact_count = SB_MAX_FACTS, piece);
    for (size_t i = 0; i < SB_MAX_FACTS; i++)
        report.facts[i].name[0] = 'x'; /* or it would count as a change */
    for (report.remark_count = 0; report.remark_count < SB_MAX_REMARKS; report.remark_count++)
        FILL(report.remarks[report.remark_count]);
    for (report.reach.count = 0; report.reach.count < SB_MAX_REACHED; report.reach.count++) {
        sb_reached *each = &report.reach.items[report.reach.count];
        FILL(each->module), FILL(each->op), FILL(each->file_name);
    }
    FILL(report.trouble), FILL(report.last_lines), FILL(report.command), FILL(report.seed);
    FILL(report.traces[0]), FILL(report.traces[1]), FILL(report.options);
}

static void test_the_fullest_report_fits(void) {
    fill_report(SB_DIFFERS, "<");
    report.command[0] = report.command[SB_COMMAND_SIZE - 3] = '\'';
    report.command[SB_COMMAND_SIZE - 2] = '\0';
    report.options[SB_OPTIONS_SIZE - 2] = '\0';
    CHECK(sb_pastable_command(&report) == report.command && sb_has_whole_options(&report));
    size_t size = write_with(sb_write_html_report);
    CHECK_THAT(size < LARGEST_PAGE, "the page has %zu bytes", size);
}

static bool is_printable_ascii(const char *text) {
    while (*text == '\n' || (*text >= ' ' && *text <= '~'))
        text++;
    return !*text;
}

static void test_hostile_text_stays_text(void) {
    for (sb_verdict verdict = SB_SAME; verdict <= SB_TROUBLE; verdict++) {
        fill_report(verdict, HOSTILE);
        write_with(sb_write_text_report);
        CHECK(is_printable_ascii(page));
        write_with(write_json);
        CHECK(is_printable_ascii(page) && strstr(page, "\\\"'>&amp;\\u001b[2J\\u009b\\u200f\\udcff\\udce2"));
        write_with(sb_write_html_report);
        CHECK(is_printable_ascii(page) && !strstr(page, "<evil") && !strstr(page, "&amp;"));
        CHECK(strstr(page, "&#60;evil a=&#34;&#39;&#62;&#38;amp;\\x1b[2J\\xc2\\x9b\\xe2\\x80\\x8f\\xff"));
    }
}

static void test_credentials_in_source_are_masked(void) {
    diff_runs(2, 2, 1, 0);
    FILE *file = fopen("model.py", "w");
    CHECK(file && fputs("  login(token=\"a1b2c3d4\")\n", file) >= 0 && fclose(file) == 0);
    write_with(sb_write_html_report);
    CHECK(strstr(page, ">login(token=&#34;***&#34;)<") && !strstr(page, "a1b2c3d4"));
}

static void test_only_words_are_suggested(void) {
    static const char *const unsafe[] = {"a; b",     "a $(b)", "a `b`",  "a \"$b\"", "a 'b",
                                         "a $'b\\'", "a\nb",   "a *",    "a > b",    "a '\033'",
                                         "a \\",     "a \"b",  "a \xff", ""};
    for (size_t i = 0; i < SB_COUNT_OF(unsafe); i++) {
        snprintf(report.command, sizeof report.command, "%s", unsafe[i]);
        CHECK_THAT(strcmp(sb_pastable_command(&report), "COMMAND") == 0, "%s", unsafe[i]);
    }
    repeat(report.command, sizeof report.command, "cut short ");
    CHECK(strcmp(sb_pastable_command(&report), "COMMAND") == 0);
    for (int byte = 1; byte < 256; byte++) {
        char word[] = {(char)byte, '\'', (char)byte, '\0'};
        sb_text text = sb_text_in(report.command, sizeof report.command);
        sb_append_masked_command((char *[]){word, word + 1, word + 2, word + 3, NULL}, &text);
        CHECK_THAT(sb_pastable_command(&report) == report.command, "%s", report.command);
    }
}

static bool is_advised(const char *command) {
    sb_advice advice;
    sb_advise(&report, &advice);
    return strcmp(advice.items[0].command, command) == 0;
}

static void test_advice(void) {
    diff_runs(2, 2, 0, 0);
    CHECK(is_advised("samebits check --runs 5 -- python train.py"));
    snprintf(report.seed, sizeof report.seed, "7");
    CHECK(is_advised("samebits run --seed 7 -- python train.py"));
    diff_runs(2, 2, 1, 0);
    report.findings.items[0].fixed_by_run = true;
    CHECK(is_advised("samebits run -- python train.py"));
    report.findings.items[0].fixed_by_run = false;
    CHECK(is_advised("samebits record -o NEW_FOLDER -- python train.py"));
    *report.traces[0] = '\0';
    snprintf(report.seed, sizeof report.seed, "7");
    CHECK(is_advised("samebits check --fix --seed 7 -- python train.py"));
    snprintf(report.seed, sizeof report.seed, "7; b");
    CHECK(is_advised("samebits check -- python train.py"));
}

static void test_advice_keeps_the_options_of_a_check(void) {
    diff_runs(2, 2, 0, 0);
    snprintf(report.options, sizeof report.options, " --steps 2");
    report.asked_runs = 2, report.is_job = true;
    CHECK(is_advised("samebits check --runs 5 --steps 2 --meet NEW_FOLDER -- python train.py"));
    report.verdict = SB_TROUBLE, report.is_job = false, *report.traces[0] = '\0';
    CHECK(is_advised("samebits check --runs 2 --steps 2 -- python train.py"));
    repeat(report.options, sizeof report.options, " --keep data");
    CHECK(is_advised("samebits check --runs 2 OPTIONS -- python train.py"));
    report.verdict = SB_SAME, report.seed[0] = '7';
    CHECK(is_advised("samebits run --seed 7 -- python train.py"));
}

int main(void) {
    char scratch[PATH_MAX];
    make_scratch_folder(scratch);
    CHECK(chdir(scratch) == 0);
    test_a_cell_begins_where_the_runs_part();
    test_steps_of_one_run_count_only_if_the_other_finished();
    test_a_huge_trace_gives_a_small_page();
    test_the_layers_of_a_graph_are_reached();
    test_the_fullest_report_fits();
    test_hostile_text_stays_text();
    test_credentials_in_source_are_masked();
    test_only_words_are_suggested();
    test_advice();
    test_advice_keeps_the_options_of_a_check();
    free(page);
    remove_folder(scratch);
    return check_summary();
}
