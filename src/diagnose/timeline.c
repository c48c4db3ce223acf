#include "diagnose/timeline.h"

static uint32_t step_of(const sb_checkpoint *first, const sb_checkpoint *second) {
    return (uint32_t)sb_max(first ? first->step : 0, second ? second->step : 0);
}

static sb_mark mark_of(const sb_checkpoint *first, const sb_checkpoint *second) {
    if (!first || !second)
        return SB_IN_ONE_RUN;
    return sb_same_bits(first->digest, second->digest) ? SB_AGREES : SB_DISAGREES;
}

static void widen(void *context, const sb_series *series, const sb_checkpoint *first,
                  const sb_checkpoint *second) {
    sb_timeline *timeline = context;
    sb_timeline_row *row = &timeline->rows[series->kind];
    uint32_t step = step_of(first, second);
    sb_mark mark = mark_of(first, second);
    timeline->first_step = (uint32_t)sb_min(timeline->first_step, step);
    timeline->last_step = (uint32_t)sb_max(timeline->last_step, step);
    if (mark > row->worst || (mark == row->worst && step < row->worst_from))
        row->worst = mark, row->worst_from = step;
}

static void mark_cell(void *context, const sb_series *series, const sb_checkpoint *first,
                      const sb_checkpoint *second) {
    sb_timeline *timeline = context;
    uint8_t *cell = &timeline->rows[series->kind].marks[sb_cell_of(timeline, step_of(first, second))];
    *cell = (uint8_t)sb_max(*cell, mark_of(first, second));
}

void sb_draw_timeline(const sb_pair *pair, sb_timeline *timeline) {
    *timeline = (sb_timeline){.first_step = UINT32_MAX};
    sb_visit_matches(pair, widen, timeline);
    if (timeline->first_step > timeline->last_step)
        return;
    int64_t first = timeline->first_step, span = timeline->last_step - first + 1;
    int64_t parting = pair->difference_count ? pair->differences[0].step : first;
    /* One cell is spare, since lining them up with the parting can split one. */
    int64_t width = span <= SB_MAX_CELLS ? 1 : (span + SB_MAX_CELLS - 2) / (SB_MAX_CELLS - 1);
    timeline->steps_per_cell = (uint32_t)width;
    timeline->origin = parting - (parting - first + width - 1) / width * width;
    timeline->cell_count = sb_cell_of(timeline, timeline->last_step) + 1;
    sb_visit_matches(pair, mark_cell, timeline);
}
