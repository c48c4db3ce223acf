#include "diagnose/report_html.h"

static const struct {
    const char *class, *meaning;
} marks[] = {[SB_NOTHING_TO_COMPARE] = {"none", "not compared"},
             [SB_AGREES] = {"agrees", "same"},
             [SB_IN_ONE_RUN] = {"lone", "in one run only"},
             [SB_DISAGREES] = {"disagrees", "different"}};

static void put_cell(const sb_timeline *timeline, int cell, sb_mark mark, FILE *stream) {
    int64_t start = timeline->origin + (int64_t)cell * timeline->steps_per_cell;
    uint32_t first = (uint32_t)sb_max(start, timeline->first_step);
    uint32_t last = (uint32_t)sb_min(start + timeline->steps_per_cell - 1, timeline->last_step);
    fprintf(stream, "<i class=\"%s\" title=\"", marks[mark].class);
    if (first == last)
        fprintf(stream, "step %u", first);
    else
        fprintf(stream, "steps %u to %u", first, last);
    fprintf(stream, ": %s\"></i>\n", marks[mark].meaning);
}

static void put_row(const sb_timeline *timeline, sb_checkpoint_kind kind, FILE *stream) {
    static const char *const names[SB_CARRIED] = {[SB_INITIAL_WEIGHTS] = "Initial weights",
                                                  [SB_GRADIENTS] = "Gradients",
                                                  [SB_OPTIMIZER_STATE] = "Optimizer state",
                                                  [SB_BUFFERS] = "Buffers",
                                                  [SB_WEIGHTS] = "Weights",
                                                  [SB_OUTPUTS] = "Outputs",
                                                  [SB_FINAL_MODEL] = "Last state"};
    const sb_timeline_row *row = &timeline->rows[kind];
    if (row->worst == SB_NOTHING_TO_COMPARE)
        return;
    fprintf(stream, "<div class=\"row\"><span>%s</span>", names[kind]);
    if (row->worst == SB_AGREES)
        fputs("<span class=\"faint\">same</span>", stream);
    else
        fprintf(stream, "<b>%s from step %u</b>", marks[row->worst].meaning, row->worst_from);
    fputs("</div>\n<div class=\"cells\" aria-hidden=\"true\">\n", stream);
    for (int cell = 0; cell < timeline->cell_count; cell++)
        put_cell(timeline, cell, row->marks[cell], stream);
    fputs("</div>\n", stream);
}

/* The label goes on whichever side of the line has more room. */
static void put_parting(const sb_timeline *timeline, uint32_t step, FILE *stream) {
    int permille = 1000 * sb_cell_of(timeline, step) / timeline->cell_count;
    const char *side = permille > 500 ? "right" : "left";
    int margin = permille > 500 ? 1000 - permille : permille;
    fprintf(stream,
            "<div class=\"parting\" style=\"margin-%s:%d.%d%%;border-%s-width:2px;text-align:%s\">"
            "They part at step&nbsp;%u</div>\n",
            side, margin / 10, margin % 10, side, side, step);
}

static bool has_mark(const sb_timeline *timeline, sb_mark mark) {
    for (int kind = 0; kind < SB_CARRIED; kind++)
        if (timeline->rows[kind].worst &&
            memchr(timeline->rows[kind].marks, (int)mark, (size_t)timeline->cell_count))
            return true;
    return false;
}

static void put_key(const sb_timeline *timeline, FILE *stream) {
    fputs("<p class=\"key faint\">", stream);
    for (sb_mark mark = SB_NOTHING_TO_COMPARE; mark <= SB_DISAGREES; mark++)
        if (has_mark(timeline, mark))
            fprintf(stream, "<span><i class=\"%s\"></i>%s</span>", marks[mark].class, marks[mark].meaning);
    if (timeline->steps_per_cell > 1)
        fprintf(stream, "<span>A cell is up to %u steps.</span>", timeline->steps_per_cell);
    fputs("</p>\n", stream);
}

void sb_put_html_timeline(const sb_report *report, FILE *stream) {
    const sb_timeline *timeline = &report->timeline;
    if (!timeline->cell_count)
        return;
    fputs("<section id=\"timeline\">\n<h2>Step by step</h2>\n<div class=\"card\">\n", stream);
    if (report->parting && report->steps)
        put_parting(timeline, report->steps, stream);
    for (sb_checkpoint_kind kind = 0; kind < SB_CARRIED; kind++)
        put_row(timeline, kind, stream);
    fprintf(stream, "<div class=\"row faint\"><span>step %u</span>", timeline->first_step);
    if (timeline->last_step > timeline->first_step)
        fprintf(stream, "<span>step %u</span>", timeline->last_step);
    fputs("</div>\n", stream);
    put_key(timeline, stream);
    fputs("</div>\n</section>\n", stream);
}
