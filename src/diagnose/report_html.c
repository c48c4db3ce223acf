#include "diagnose/report_html.h"

#include "diagnose/advice.h"
#include "diagnose/characters.h"
#include "diagnose/source.h"

/* A byte takes at most five in the page. With the report's own limits, these keep that under 2 MB. */
enum { LONGEST_ROW = 512, LONGEST_REMARK = 2048, MODULES_IN_VIEW = 12 };

/* The only way by which users' text gets into the page, and never within a tag. */
static void put_escaped(const char *text, size_t length, FILE *stream) {
    for (const char *end = text + length; text < end;) {
        sb_character next = sb_character_at(text);
        if (strchr("<>&\"'", *text))
            fprintf(stream, "&#%d;", *text);
        else if (next.is_shown || *text == '\t')
            fwrite(text, 1, (size_t)next.length, stream);
        else
            for (int i = 0; i < next.length; i++)
                fprintf(stream, "\\x%02x", (unsigned char)text[i]);
        text += next.length;
    }
}

/* A longer text loses its middle, since the end of a path says the most. */
static void put_within(const char *before, const char *text, size_t most, const char *after, FILE *stream) {
    size_t length = strlen(text), resume = 0;
    fputs(before, stream);
    if (length > most) {
        put_escaped(text, most / 2, stream);
        fputs("&hellip;", stream);
        while (resume < length - most / 2)
            resume += (size_t)sb_character_at(text + resume).length;
    }
    put_escaped(text + resume, length - resume, stream);
    fputs(after, stream);
}

static void put_whole(const char *before, const char *text, const char *after, FILE *stream) {
    put_within(before, text, SIZE_MAX, after, stream);
}

static void put_head(const char *headline, FILE *stream) {
    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" "
          "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n",
          stream);
    put_whole("<title>samebits: ", headline, "</title>\n", stream);
    sb_put_html_style(stream);
    fputs("</head>\n", stream);
}

static void put_last_lines(const char *line, FILE *stream) {
    fputs("<h2>Its last lines</h2>\n<pre>\n", stream);
    while (*line) {
        size_t length = strcspn(line, "\n");
        put_escaped(line, length, stream);
        fputc('\n', stream);
        line += length + (line[length] == '\n');
    }
    fputs("</pre>\n", stream);
}

static void put_verdict(const sb_report *report, const char *headline, FILE *stream) {
    fprintf(stream, "<header id=\"verdict\">\n<div class=\"faint\">samebits %s</div>\n",
            *report->traces[0] ? "diff" : "check");
    put_whole("<h1>", headline, "</h1>\n", stream);
    if (report->verdict == SB_TROUBLE)
        put_within("<p>There is no verdict: ", report->trouble, LONGEST_REMARK, ".</p>\n", stream);
    if (report->parting)
        put_whole("<p>The first sign was in ", report->parting, ".</p>\n", stream);
    if (*report->command)
        put_within("<p class=\"faint\"><code>", report->command, LONGEST_ROW, "</code></p>\n", stream);
    if (*report->last_lines)
        put_last_lines(report->last_lines, stream);
    fputs("</header>\n", stream);
}

static void put_row(const char *label, const char *text, FILE *stream) {
    if (!text || !*text)
        return;
    fprintf(stream, "<dt>%s</dt>", label);
    put_within("<dd>", text, LONGEST_ROW, "</dd>\n", stream);
}

static void put_line(const char *label, const char *path, uint32_t line, const char *folder, FILE *stream) {
    if (!line)
        return;
    char buffer[LONGEST_ROW];
    sb_text source = sb_text_in(buffer, sizeof buffer);
    sb_append_source_line(path, line, &source);
    fprintf(stream, "<dt>%s</dt>", label);
    put_within("<dd><code>", sb_shorten_path(path, folder), LONGEST_ROW, "", stream);
    fprintf(stream, ":%u</code>", line);
    if (source.length)
        put_whole("<pre class=\"blamed\">", buffer,
                  source.length == sizeof buffer - 1 ? "&hellip;</pre>" : "</pre>", stream);
    fputs("</dd>\n", stream);
}

static void put_finding(const sb_report *report, const sb_finding *finding, bool is_risk, const char *folder,
                        FILE *stream) {
    sb_phrases phrases;
    sb_phrase_finding(report, finding, folder, &phrases);
    fprintf(stream, "<article class=\"card%s\">\n<h3><code>%s</code>: ", is_risk ? " risk" : "",
            sb_causes[finding->cause].name);
    put_whole("", finding->summary, "</h3>\n<dl>\n", stream);
    put_line("at", finding->file, finding->line, folder, stream);
    put_line("through", finding->inner_file, finding->inner_line, folder, stream);
    put_row("what", finding->subject, stream);
    put_row("op", phrases.op, stream);
    put_row("module", finding->module, stream);
    put_row("rank", phrases.ranks, stream);
    put_row("spread", phrases.spread, stream);
    put_row("why", finding->why, stream);
    if (finding->fixed_by_run)
        put_whole("<dt>fix</dt><dd><code class=\"command\">", phrases.fix, "</code></dd>\n", stream);
    else
        put_row("fix", phrases.fix, stream);
    put_row("or", phrases.other_fix, stream);
    put_row("status", is_risk ? NULL : phrases.status, stream);
    fputs("</dl>\n</article>\n", stream);
}

static void put_findings(const sb_report *report, const sb_findings *findings, const char *folder,
                         FILE *stream) {
    bool are_risks = findings == &report->risks;
    if (!findings->count)
        return;
    if (are_risks)
        put_whole("<section id=\"risks\">\n<h2>Risks</h2>\n<p>", sb_risks_heading(report), "</p>\n", stream);
    else
        fprintf(stream, "<section id=\"findings\">\n<h2>The cause%s</h2>\n", findings->count > 1 ? "s" : "");
    for (size_t i = 0; i < findings->count; i++)
        put_finding(report, &findings->items[i], are_risks, folder, stream);
    if (findings->left_out)
        fprintf(stream, "<p>And %zu more.</p>\n", findings->left_out);
    fputs("</section>\n", stream);
}

static void put_advice(const sb_report *report, FILE *stream) {
    sb_advice advice;
    sb_advise(report, &advice);
    fputs("<section id=\"next\">\n<h2>What to run next</h2>\n", stream);
    for (size_t i = 0; i < advice.count; i++) {
        put_whole("<p>", advice.items[i].purpose, "</p>\n", stream);
        put_whole("<pre class=\"command\">", advice.items[i].command, "</pre>\n", stream);
    }
    if (sb_pastable_command(report) != report->command)
        fputs("<p class=\"faint\">Put your command in the place of COMMAND.</p>\n", stream);
    else if (strstr(report->command, "***"))
        fputs("<p class=\"faint\">Put your credentials back in the place of ***.</p>\n", stream);
    if (!sb_has_whole_options(report))
        fputs("<p class=\"faint\">Put your options in the place of OPTIONS.</p>\n", stream);
    if (report->is_job)
        fputs("<p class=\"faint\">Start it in every task, as before.</p>\n", stream);
    fputs("</section>\n", stream);
}

static void put_reached(const sb_reached *reached, FILE *stream) {
    put_whole("<li><code>", reached->module, "</code> <span class=\"faint\">", stream);
    if (reached->step)
        fprintf(stream, "step %u, ", reached->step);
    put_whole(reached->is_backward ? "backward: " : "forward: ", reached->op, "", stream);
    if (reached->line) {
        put_whole(" at ", reached->file_name, "", stream);
        fprintf(stream, ":%u", reached->line);
    }
    fputs("</span></li>\n", stream);
}

static void put_chain(const sb_reach *reach, FILE *stream) {
    fputs("<p class=\"faint\">Each pass of a module, at its first op that gave other bits.</p>\n"
          "<div class=\"card\">\n<ol class=\"chain\">\n",
          stream);
    for (size_t i = 0; i < reach->count; i++) {
        if (i == MODULES_IN_VIEW)
            fprintf(stream, "</ol>\n<details>\n<summary>%zu more</summary>\n<ol class=\"chain\">\n",
                    reach->count - i);
        put_reached(&reach->items[i], stream);
    }
    fputs(reach->count > MODULES_IN_VIEW ? "</ol>\n</details>\n</div>\n" : "</ol>\n</div>\n", stream);
}

static void put_reach(const sb_reach *reach, FILE *stream) {
    fputs("<section id=\"modules\">\n<h2>The modules that it spreads through</h2>\n", stream);
    if (reach->count)
        put_chain(reach, stream);
    else if (reach->was_followed)
        fputs("<p>No op within a named module was seen to differ.</p>\n", stream);
    else
        fputs("<p>That shows only in two whole runs that differ with every op traced.</p>\n", stream);
    if (reach->may_go_on)
        fputs("<p class=\"faint\">It was followed no further, and may reach other modules.</p>\n", stream);
    fputs("</section>\n", stream);
}

static void put_fact(const sb_change *fact, FILE *stream) {
    bool differs = strcmp(fact->values[0], fact->values[1]) != 0;
    put_whole(differs ? "<tr class=\"changed\"><th scope=\"row\">&ne; " : "<tr><th scope=\"row\">",
              fact->name, "</th>", stream);
    for (int side = 0; side < 2; side++)
        put_whole("<td>", *fact->values[side] ? fact->values[side] : "not recorded", "</td>", stream);
    fputs("</tr>\n", stream);
}

static bool is_among_changes(const sb_report *report, const char *name) {
    for (size_t i = 0; i < report->change_count; i++)
        if (strcmp(report->changes[i].name, name) == 0)
            return true;
    return false;
}

static void put_environments(const sb_report *report, FILE *stream) {
    static const char *const runs[] = {"One run", "The next"};
    if (!report->change_count && !report->fact_count)
        return;
    fputs("<section id=\"environments\">\n<h2>The two environments</h2>\n<div class=\"card\">\n<table>\n"
          "<thead><tr><td></td>",
          stream);
    for (int side = 0; side < 2; side++)
        put_within("<th scope=\"col\">", *report->traces[side] ? report->traces[side] : runs[side],
                   LONGEST_ROW, "</th>", stream);
    fputs("</tr></thead>\n<tbody>\n", stream);
    for (size_t i = 0; i < report->change_count; i++)
        put_fact(&report->changes[i], stream);
    for (size_t i = 0; i < report->fact_count; i++)
        if (!is_among_changes(report, report->facts[i].name))
            put_fact(&report->facts[i], stream);
    fputs("</tbody>\n</table>\n</div>\n</section>\n", stream);
}

static void put_remarks(const sb_report *report, FILE *stream) {
    if (!report->remark_count)
        return;
    fputs("<section id=\"remarks\">\n<h2>Remarks</h2>\n", stream);
    for (size_t i = 0; i < report->remark_count; i++)
        put_within("<p>", report->remarks[i], LONGEST_REMARK, "</p>\n", stream);
    fputs("</section>\n", stream);
}

void sb_write_html_report(const sb_report *report, const char *folder, FILE *stream) {
    char buffer[256];
    sb_text headline = sb_text_in(buffer, sizeof buffer);
    sb_append_headline(report, &headline);
    put_head(buffer, stream);
    fprintf(stream, "<body class=\"%s\">\n", sb_name_of_verdict(report->verdict));
    put_verdict(report, buffer, stream);
    put_findings(report, &report->findings, folder, stream);
    put_advice(report, stream);
    sb_put_html_timeline(report, stream);
    if (report->verdict == SB_DIFFERS)
        put_reach(&report->reach, stream);
    put_environments(report, stream);
    put_findings(report, &report->risks, folder, stream);
    put_remarks(report, stream);
    fputs("</body>\n</html>\n", stream);
}
