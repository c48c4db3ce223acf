#include "diagnose/characters.h"
#include "diagnose/report.h"

/* An empty text is null. A byte that is no UTF-8 is written as Python's os.fsdecode would read it. */
static void put_string(const char *text, FILE *stream) {
    if (!text || !*text) {
        fputs("null", stream);
        return;
    }
    fputc('"', stream);
    while (*text) {
        sb_character next = sb_character_at(text);
        if (next.is_shown)
            fprintf(stream, "%s%.*s", *text == '"' || *text == '\\' ? "\\" : "", next.length, text);
        else
            fprintf(stream, "\\u%04x", next.point);
        text += next.length;
    }
    fputc('"', stream);
}

static void put_text(const char *indent, const char *name, const char *text, FILE *stream) {
    fprintf(stream, ",\n%s\"%s\": ", indent, name);
    put_string(text, stream);
}

static void put_number(const char *indent, const char *name, bool applies, int64_t number, FILE *stream) {
    fprintf(stream, ",\n%s\"%s\": ", indent, name);
    if (applies)
        fprintf(stream, "%lld", (long long)number);
    else
        fputs("null", stream);
}

static void put_finding(const sb_report *report, const sb_finding *finding, FILE *stream) {
    static const char indent[] = "      ";
    sb_phrases phrases;
    sb_phrase_finding(report, finding, NULL, &phrases);
    fprintf(stream, "    {\n%s\"cause\": \"%s\"", indent, sb_causes[finding->cause].name);
    put_text(indent, "file", finding->file, stream);
    put_number(indent, "line", finding->line, finding->line, stream);
    put_number(indent, "step", finding->step, finding->step, stream);
    put_text(indent, "op", finding->op, stream);
    put_text(indent, "module", finding->module, stream);
    put_number(indent, "rank", finding->ranks.lowest >= 0, finding->ranks.lowest, stream);
    fprintf(stream, ",\n%s\"in_other_ranks\": %s", indent, finding->ranks.has_others ? "true" : "false");
    put_text(indent, "collective", finding->collective, stream);
    put_text(indent, "collective_file", finding->collective_file, stream);
    put_number(indent, "collective_line", finding->collective_line, finding->collective_line, stream);
    put_text(indent, "subject", finding->subject, stream);
    put_text(indent, "tensor", finding->tensor, stream);
    put_text(indent, "library_file", finding->inner_file, stream);
    put_number(indent, "library_line", finding->inner_line, finding->inner_line, stream);
    put_text(indent, "why", finding->why ? finding->why : finding->summary, stream);
    put_text(indent, "fix", phrases.fix, stream);
    fprintf(stream, ",\n%s\"fixed_by_run\": %s", indent, finding->fixed_by_run ? "true" : "false");
    fprintf(stream, ",\n%s\"confirmed\": %s\n    }", indent,
            finding->evidence != SB_SUSPECTED ? "true" : "false");
}

static void begin_item(size_t number, FILE *stream) {
    fputs(number ? ",\n" : "\n", stream);
}

static void end_list(size_t count, FILE *stream) {
    fputs(count ? "\n  ]" : "]", stream);
}

static void put_findings(const sb_report *report, const char *name, const sb_findings *findings,
                         FILE *stream) {
    fprintf(stream, ",\n  \"%s\": [", name);
    for (size_t i = 0; i < findings->count; i++) {
        begin_item(i, stream);
        put_finding(report, &findings->items[i], stream);
    }
    end_list(findings->count, stream);
}

static void put_changes(const sb_report *report, FILE *stream) {
    fputs(",\n  \"environment\": [", stream);
    for (size_t i = 0; i < report->change_count; i++) {
        begin_item(i, stream);
        fputs("    {\n      \"name\": ", stream);
        put_string(report->changes[i].name, stream);
        put_text("      ", "first", report->changes[i].values[0], stream);
        put_text("      ", "second", report->changes[i].values[1], stream);
        fputs("\n    }", stream);
    }
    end_list(report->change_count, stream);
}

void sb_write_json_report(const sb_report *report, FILE *stream) {
    fprintf(stream, "{\n  \"schema\": %d", SB_REPORT_SCHEMA);
    put_text("  ", "verdict", sb_name_of_verdict(report->verdict), stream);
    put_text("  ", "command", report->command, stream);
    put_number("  ", "runs", true, report->runs, stream);
    put_number("  ", "steps", report->verdict == SB_SAME, report->steps, stream);
    put_number("  ", "first_differing_step", report->verdict == SB_DIFFERS && report->steps, report->steps,
               stream);
    put_text("  ", "trouble", report->trouble, stream);
    put_text("  ", "last_lines", report->last_lines, stream);
    put_findings(report, "findings", &report->findings, stream);
    put_findings(report, "risks", &report->risks, stream);
    put_changes(report, stream);
    fputs(",\n  \"remarks\": [", stream);
    for (size_t i = 0; i < report->remark_count; i++) {
        begin_item(i, stream);
        fputs("    ", stream);
        put_string(report->remarks[i], stream);
    }
    end_list(report->remark_count, stream);
    fputs("\n}\n", stream);
}
