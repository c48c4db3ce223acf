#include "diagnose/characters.h"
#include "diagnose/report.h"
#include "diagnose/source.h"

enum { LONGEST_SOURCE = 120 };

static void put_plainly(const char *text, size_t most, FILE *stream) {
    char line[2 * PATH_MAX];
    snprintf(line, sizeof line, "%.*s", (int)strnlen(text, most), text);
    sb_make_plain(line);
    fputs(line, stream);
}

static void put_row(const char *label, const char *text, FILE *stream) {
    if (!text || !*text)
        return;
    fprintf(stream, "  %-8s", label);
    put_plainly(text, SIZE_MAX, stream);
    fputc('\n', stream);
}

static void put_line(const char *label, const char *path, uint32_t line, const char *folder, FILE *stream) {
    if (!line)
        return;
    char buffer[PATH_MAX + 256], source_buffer[1024];
    sb_text text = sb_text_in(buffer, sizeof buffer),
            source = sb_text_in(source_buffer, sizeof source_buffer);
    sb_append(&text, "%s:%u", sb_shorten_path(path, folder), line);
    sb_append_source_line(path, line, &source);
    if (source.length)
        sb_append(&text, "   %.*s%s", LONGEST_SOURCE, source.chars,
                  source.length > LONGEST_SOURCE ? "..." : "");
    put_row(label, buffer, stream);
}

static void put_finding(const sb_report *report, const sb_finding *finding, bool is_risk, const char *folder,
                        FILE *stream) {
    sb_phrases phrases;
    sb_phrase_finding(report, finding, folder, &phrases);
    fprintf(stream, "\n%s: %s\n", sb_causes[finding->cause].name, finding->summary);
    put_row("what", finding->subject, stream);
    put_row("op", phrases.op, stream);
    put_row("module", finding->module, stream);
    put_row("rank", phrases.ranks, stream);
    put_line("at", finding->file, finding->line, folder, stream);
    put_line("through", finding->inner_file, finding->inner_line, folder, stream);
    put_row("spread", phrases.spread, stream);
    put_row("why", finding->why, stream);
    put_row("fix", phrases.fix, stream);
    put_row("or", phrases.other_fix, stream);
    put_row("status", is_risk ? NULL : phrases.status, stream);
}

static void put_findings(const sb_report *report, const sb_findings *findings, const char *folder,
                         FILE *stream) {
    for (size_t i = 0; i < findings->count; i++)
        put_finding(report, &findings->items[i], findings == &report->risks, folder, stream);
    if (findings->left_out)
        fprintf(stream, "\nAnd %zu more.\n", findings->left_out);
}

static void put_trouble(const sb_report *report, FILE *stream) {
    fputs(": ", stream);
    put_plainly(report->trouble, SIZE_MAX, stream);
    fputs(*report->last_lines ? ".\n\nIts last lines were:\n" : ".\n", stream);
    for (const char *line = report->last_lines; *line;) {
        size_t length = strcspn(line, "\n");
        fputs(length ? "  | " : "  |", stream);
        put_plainly(line, length, stream);
        fputc('\n', stream);
        line += length + (line[length] == '\n');
    }
}

static void put_changes(const sb_report *report, FILE *stream) {
    if (report->change_count)
        fputs("\nTheir environments differ:\n", stream);
    for (size_t i = 0; i < report->change_count; i++) {
        const sb_change *change = &report->changes[i];
        char line[sizeof *change + 32];
        snprintf(line, sizeof line, "  %s: %s, against %s", change->name, change->values[0],
                 change->values[1]);
        put_plainly(line, SIZE_MAX, stream);
        fputc('\n', stream);
    }
}

void sb_write_text_report(const sb_report *report, const char *folder, FILE *stream) {
    char buffer[256];
    sb_text headline = sb_text_in(buffer, sizeof buffer);
    sb_append_headline(report, &headline);
    fputs(buffer, stream);
    if (report->verdict == SB_TROUBLE)
        put_trouble(report, stream);
    else
        fputc('\n', stream);
    put_findings(report, &report->findings, folder, stream);
    put_changes(report, stream);
    if (report->risks.count)
        fprintf(stream, "\n%s\n", sb_risks_heading(report));
    put_findings(report, &report->risks, folder, stream);
    if (report->parting || report->remark_count)
        fputc('\n', stream);
    if (report->parting)
        fprintf(stream, "The first sign was in %s.\n", report->parting);
    for (size_t i = 0; i < report->remark_count; i++) {
        put_plainly(report->remarks[i], SIZE_MAX, stream);
        fputc('\n', stream);
    }
}
