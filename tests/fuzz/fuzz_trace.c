/* Any records, under right checksums, through diff and its reports. */
#include "../c/tracing.h"
#include "diagnose/characters.h"
#include "diagnose/diff.h"
#include "fuzz.h"
#include "trace_input.h"

static char scratch[PATH_MAX];

static void remove_scratch(void) {
    remove_folder(scratch);
}

/* A report quotes the source files that a trace names, and the fuzzer has no business outside its folder. */
static void confine_path(char *text, size_t size) {
    for (size_t at = 0; at < size; at++)
        if (text[at] == '/' && (at == 0 || text[at - 1] == '.'))
            text[at] = '_';
}

static void write_records(sb_writer *writer, int run, int file, const uint8_t *data, size_t size) {
    for (size_t at = 0; at + sizeof(addressed_header) <= size;) {
        const addressed_header *header = (const addressed_header *)(data + at);
        char body[256] = {0};
        size_t body_size = (size_t)sb_max(header->size / 8 - 1, 0) * 8;
        at += sizeof *header;
        memcpy(body, data + at, (size_t)sb_min((int64_t)body_size, (int64_t)(size - at)));
        at += body_size;
        int runs = header->runs % RUN_CHOICES;
        if (header->file % FILES != file || (runs != BOTH_RUNS && runs != run))
            continue;
        if (header->type == SB_RECORD_TEXT)
            confine_path(body, body_size);
        sb_write_record(writer, header->type, body, body_size);
    }
}

static void write_run(made_trace *trace, int run, const uint8_t *data, size_t size) {
    char path[PATH_MAX + 64];
    begin_folder(trace, scratch, run == FIRST_RUN ? "a" : "b");
    for (int file = 0; file < PROCESSES; file++) {
        snprintf(path, sizeof path, "%s/" SB_PROCESS_FILE_PREFIX "%d-0" SB_TRACE_SUFFIX, trace->folder, file);
        must(sb_begin_file(&trace->writer, path));
        write_records(&trace->writer, run, file, data, size);
        must(sb_close_writer(&trace->writer));
    }
    sb_trace *written;
    must(sb_new_trace(trace->folder, &written));
    sb_status status = sb_follow_trace(written);
    must(status == SB_UNSUPPORTED ? SB_OK : status); /* past a limit, which diff will say too */
    written->end = ending_with(0);
    must(sb_begin_manifest(&trace->writer, trace->folder, "python train.py", "", 0));
    write_records(&trace->writer, run, MANIFEST, data, size);
    must(sb_end_manifest(&trace->writer, written));
    sb_free_trace(written);
}

static void require_plain_text(const char *text, const char *page) {
    REQUIRE(*text, "a report is empty");
    for (sb_character next; *text; text += next.length) {
        next = sb_character_at(text);
        REQUIRE(next.is_shown || *text == '\n' || (*text == '\t' && text >= page),
                "a report has the character U+%04X", next.point);
    }
}

static sb_verdict diff_and_report(const made_trace *first, const made_trace *second) {
    static sb_report report;
    memset(&report, 0, sizeof report);
    sb_diff(first->folder, second->folder, &report);
    REQUIRE(report.verdict != SB_TROUBLE || *report.trouble, "trouble has no reason");
    REQUIRE(report.verdict != SB_DIFFERS || report.findings.count, "a difference has no finding");
    char *text;
    size_t length;
    FILE *stream = open_memstream(&text, &length);
    REQUIRE(stream, "out of memory");
    sb_write_text_report(&report, scratch, stream);
    sb_write_json_report(&report, stream);
    const long page_start = ftell(stream);
    sb_write_html_report(&report, scratch, stream);
    fclose(stream);
    require_plain_text(text, text + page_start);
    free(text);
    return report.verdict;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (!*scratch) {
        make_scratch_folder(scratch);
        atexit(remove_scratch);
    }
    made_trace first, second;
    write_run(&first, FIRST_RUN, data, size);
    write_run(&second, SECOND_RUN, data, size);
    diff_and_report(&first, &second);
    REQUIRE(diff_and_report(&second, &second) != SB_DIFFERS, "a trace differs from itself");
    remove_folder(first.folder);
    remove_folder(second.folder);
    return 0;
}
