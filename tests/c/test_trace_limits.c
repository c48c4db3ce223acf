/* A trace at each stated limit is read, and one past it is refused at once and in little memory.
 * With any argument, also tries a folder of too many files, which takes long to make. */
#include <fcntl.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "check.h"
#include "diagnose/diff.h"
#include "tracing.h"

enum { MOST_KILOBYTES = 256 << 10, MOST_SECONDS = 5 };

static char scratch[PATH_MAX];
static sb_report report;

static sb_verdict diff_with_itself(const char *folder) {
    report = (sb_report){0};
    clock_t start = clock();
    sb_diff(folder, folder, &report);
    CHECK_THAT((clock() - start) / CLOCKS_PER_SEC < MOST_SECONDS, "%s took too long", folder);
    return report.verdict;
}

#define CHECK_REFUSED(folder, words)                                                                       \
    CHECK_THAT(diff_with_itself(folder) == SB_TROUBLE && strstr(report.trouble, words), "no '%s' in '%s'", \
               words, report.trouble)

static void begin_training(made_trace *trace, const char *parent, const char *name) {
    begin_trace(trace, parent, name);
    add_checkpoint(trace, SB_WEIGHTS, 1, (made_tensor){.bits = 1});
}

static void test_record_size(void) {
    static char body[SB_MAX_RECORD_SIZE];
    const size_t largest = sizeof(sb_event_record) + SB_MAX_VALUES * sizeof(sb_value_record);
    made_trace trace;
    begin_training(&trace, scratch, "largest");
    sb_write_record(&trace.writer, SB_RECORD_OP, body, largest);
    end_trace(&trace, 0);
    CHECK(diff_with_itself(trace.folder) == SB_SAME);

    begin_training(&trace, scratch, "larger");
    sb_write_record(&trace.writer, SB_RECORD_OP, body, largest + sizeof(sb_value_record));
    CHECK(sb_close_writer(&trace.writer) == SB_SYSTEM_ERROR && strstr(sb_last_error(), "too long"));
}

static void test_text_length(void) {
    static char text[SB_MAX_TEXT_LENGTH + 2];
    for (int excess = 0; excess < 2; excess++) {
        made_trace trace;
        memset(text, 'x', SB_MAX_TEXT_LENGTH + excess);
        begin_training(&trace, scratch, excess ? "longer" : "longest");
        sb_write_record(&trace.writer, SB_RECORD_TEXT, text, strlen(text) + 1);
        end_trace(&trace, 0);
        if (excess)
            CHECK_REFUSED(trace.folder, "malformed record");
        else
            CHECK(diff_with_itself(trace.folder) == SB_SAME);
    }
}

/* 64 GiB of holes, behind a record that claims the largest size. */
static void test_huge_file(void) {
    made_trace trace;
    begin_training(&trace, scratch, "huge");
    must(sb_flush(&trace.writer));
    int descriptor = open(trace.writer.path, O_WRONLY | O_APPEND);
    end_process(&trace, 0);
    off_t end_record =
        lseek(descriptor, 0, SEEK_END) - (off_t)(sizeof(sb_record_header) + sizeof(sb_end_record));
    end_folder(&trace, 0);
    sb_record_header claim = {0, SB_MAX_RECORD_SIZE | SB_RECORD_OP << 24};
    CHECK(ftruncate(descriptor, end_record) == 0 && write(descriptor, &claim, sizeof claim) == sizeof claim &&
          ftruncate(descriptor, (off_t)1 << 36) == 0);
    close(descriptor);
    CHECK_REFUSED(trace.folder, "fails its checksum");
}

static void test_rank_count(const char *name, int count, const char *words) {
    made_trace trace;
    begin_training(&trace, scratch, name);
    join_group(&trace, count - 1, count);
    end_process(&trace, 0);
    if (count <= SB_MAX_RANK_COUNT)
        end_folder(&trace, 0);
    CHECK_REFUSED(trace.folder, words);
}

static void test_nesting(void) {
    made_trace levels[SB_DEEPEST_PART + 2];
    for (int i = 0; i <= SB_DEEPEST_PART + 1; i++)
        begin_folder(&levels[i], i ? levels[i - 1].folder : scratch, "within");
    made_trace *deepest = &levels[SB_DEEPEST_PART + 1];
    begin_process(deepest, SB_LEVEL_OP, 0);
    join_group(deepest, 0, 1);
    add_checkpoint(deepest, SB_WEIGHTS, 1, (made_tensor){.bits = 1});
    end_trace(deepest, 0);
    CHECK(diff_with_itself(levels[1].folder) == SB_SAME);
    CHECK_REFUSED(levels[0].folder, "2 levels of folders");
}

static void test_links_to_own_folder(void) {
    made_trace trace;
    char path[PATH_MAX + 16];
    begin_folder(&trace, scratch, "loop");
    snprintf(path, sizeof path, "%s/self", trace.folder);
    CHECK(symlink(".", path) == 0);
    CHECK_REFUSED(trace.folder, "holds no trace");
}

static void test_file_count(void) {
    made_trace trace;
    char path[PATH_MAX + 64];
    begin_folder(&trace, scratch, "many");
    for (int i = 0; i <= SB_MAX_FILES; i++) {
        snprintf(path, sizeof path, "%s/" SB_PROCESS_FILE_PREFIX "%016x-0" SB_TRACE_SUFFIX, trace.folder, i);
        CHECK(mknod(path, S_IFREG | 0600, 0) == 0);
    }
    CHECK_REFUSED(trace.folder, "over 1048576 files");
}

int main(int argc, char **argv) {
    (void)argv;
    make_scratch_folder(scratch);
    test_text_length();
    test_huge_file();
    test_rank_count("most", SB_MAX_RANK_COUNT, "no trace of rank 0, one of 1048576");
    test_rank_count("more", SB_MAX_RANK_COUNT + 1, "1048577 ranks; the limit is 1048576");
    test_rank_count("far more", INT32_MAX, "the limit is 1048576");
    test_nesting();
    test_links_to_own_folder();
    if (argc > 1)
        test_file_count();
    struct rusage usage = {0};
    CHECK_THAT(getrusage(RUSAGE_SELF, &usage) == 0 && usage.ru_maxrss < MOST_KILOBYTES, "%ld kB were used",
               usage.ru_maxrss);
    printf("The refusals took at most %ld MB.\n", usage.ru_maxrss >> 10);
    test_record_size();
    remove_folder(scratch);
    return check_summary();
}
