#include "diagnose/timeline.h"

typedef void visitor(sb_timeline *timeline, sb_checkpoint_kind kind, uint32_t step, sb_mark mark);

static void visit_series(const sb_pair *pair, int side, const sb_series *series, visitor *visit,
                         sb_timeline *timeline) {
    const sb_trace *own = pair->runs[side], *other = pair->runs[!side];
    bool must_match = sb_must_match(other, own, series);
    for (size_t i = 0; i < series->points.count; i++) {
        const sb_checkpoint *point = &series->points.items[i];
        const sb_checkpoint *match = sb_matching_checkpoint(other, own, series, point);
        if (match && side == 0)
            visit(timeline, series->kind, (uint32_t)sb_max(point->step, match->step),
                  sb_same_bits(point->digest, match->digest) ? SB_AGREES : SB_DISAGREES);
        else if (!match && must_match)
            visit(timeline, series->kind, point->step, SB_IN_ONE_RUN);
    }
}

static void visit_pair(const sb_pair *pair, visitor *visit, sb_timeline *timeline) {
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < pair->runs[side]->series.count; i++)
            if (pair->runs[side]->series.items[i].kind < SB_CARRIED)
                visit_series(pair, side, &pair->runs[side]->series.items[i], visit, timeline);
}

static void widen(sb_timeline *timeline, sb_checkpoint_kind kind, uint32_t step, sb_mark mark) {
    sb_timeline_row *row = &timeline->rows[kind];
    timeline->first_step = (uint32_t)sb_min(timeline->first_step, step);
    timeline->last_step = (uint32_t)sb_max(timeline->last_step, step);
    if (mark > row->worst || (mark == row->worst && step < row->worst_from))
        row->worst = mark, row->worst_from = step;
}

static void mark_cell(sb_timeline *timeline, sb_checkpoint_kind kind, uint32_t step, sb_mark mark) {
    uint8_t *cell = &timeline->rows[kind].marks[sb_cell_of(timeline, step)];
    *cell = (uint8_t)sb_max(*cell, mark);
}

void sb_draw_timeline(const sb_pair *pair, sb_timeline *timeline) {
    *timeline = (sb_timeline){.first_step = UINT32_MAX};
    visit_pair(pair, widen, timeline);
    if (timeline->first_step > timeline->last_step)
        return;
    int64_t first = timeline->first_step, span = timeline->last_step - first + 1;
    int64_t parting = pair->difference_count ? pair->differences[0].step : first;
    /* One cell is spare, since lining them up with the parting can split one. */
    int64_t width = span <= SB_MAX_CELLS ? 1 : (span + SB_MAX_CELLS - 2) / (SB_MAX_CELLS - 1);
    timeline->steps_per_cell = (uint32_t)width;
    timeline->origin = parting - (parting - first + width - 1) / width * width;
    timeline->cell_count = sb_cell_of(timeline, timeline->last_step) + 1;
    visit_pair(pair, mark_cell, timeline);
}
