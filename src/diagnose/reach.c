#include "diagnose/reach.h"

#include <stdio.h>
#include <stdlib.h>

#include "trace/reader.h"

/* Each op has to be read from disk, and a difference is through a whole model within two steps. */
enum { MOST_OPS = 1 << 15, LEAST_OPS_OF_LANE = 64 };

/* Makes room among the earliest. NULL if it is too late for that, or its module had been reached before. */
static sb_reached *make_room(sb_reach *reach, uint64_t key, uint64_t time) {
    size_t at = 0;
    while (at < reach->count && reach->items[at].key != key)
        at++;
    if (at == SB_MAX_REACHED)
        reach->may_go_on = true, at--;
    if (at < reach->count && reach->items[at].time <= time)
        return NULL;
    reach->count += at == reach->count;
    for (; at > 0 && time < reach->items[at - 1].time; at--)
        reach->items[at] = reach->items[at - 1];
    reach->items[at] = (sb_reached){.key = key, .time = time};
    return &reach->items[at];
}

static const char *name_of(const sb_trace *run, const sb_event *op) {
    return sb_word_in(&run->files.items[op->file], op->record->name).chars;
}

static void add_op(const sb_trace *run, const sb_event *op, sb_reach *reach) {
    sb_place place = sb_place_in(&run->files.items[op->file], op->record->place);
    if (!*place.module || op->record->flags & SB_OP_ALLOCATES)
        return;
    bool is_backward = op->record->flags & SB_OP_BACKWARD;
    sb_reached *added = make_room(reach, sb_mix_text(is_backward, place.module), op->record->time);
    if (!added)
        return;
    const char *slash = strrchr(place.file, '/');
    snprintf(added->module, sizeof added->module, "%s", place.module);
    snprintf(added->op, sizeof added->op, "%s", name_of(run, op));
    snprintf(added->file_name, sizeof added->file_name, "%s", slash ? slash + 1 : place.file);
    added->is_backward = is_backward, added->line = place.line, added->trace_file = op->file;
}

/* The position of the first op from `at` on whose results differ, or SIZE_MAX. */
static size_t next_difference(const sb_lane *lane, const sb_lane *match, size_t at) {
    for (; match && at < lane->ops.count && at < match->ops.count; at++)
        if (lane->ops.items[at].result != match->ops.items[at].result)
            return at;
    return SIZE_MAX;
}

static sb_status follow_lane(const sb_pair *pair, const sb_lane *lane, int64_t most, sb_event ops[2],
                             sb_reach *reach) {
    const sb_lane *match = sb_matching_lane(pair->runs[1], pair->runs[0], lane->id);
    size_t at = next_difference(lane, match, 0);
    for (; at != SIZE_MAX && most > 0; at = next_difference(lane, match, at + 1), most--) {
        SB_TRY(sb_read_op(pair->runs[0], lane->ops.items[at].id, &ops[0]));
        SB_TRY(sb_read_op(pair->runs[1], match->ops.items[at].id, &ops[1]));
        add_op(pair->runs[0], &ops[0], reach);
        /* From here on, ops at one position do not belong together. */
        if (strcmp(name_of(pair->runs[0], &ops[0]), name_of(pair->runs[1], &ops[1])) != 0)
            break;
    }
    reach->may_go_on |= at != SIZE_MAX;
    return SB_OK;
}

/* That of its process's next update, or 0 if none came. */
static uint32_t step_of(const sb_trace *run, const sb_reached *reached) {
    const sb_checkpoint *next = NULL;
    for (size_t i = 0; i < run->series.count; i++) {
        const sb_series *series = &run->series.items[i];
        const sb_checkpoint *points = series->points.items;
        if (series->kind != SB_WEIGHTS || !series->points.count || points->file != reached->trace_file)
            continue;
        size_t low = 0, high = series->points.count;
        while (low < high) {
            size_t middle = (low + high) / 2;
            if (points[middle].time < reached->time)
                low = middle + 1;
            else
                high = middle;
        }
        if (low < series->points.count && (!next || points[low].time < next->time))
            next = &points[low];
    }
    return next ? next->step : 0;
}

sb_status sb_follow_reach(const sb_pair *pair, sb_reach *reach) {
    const sb_trace *first = pair->runs[0];
    if (!first->op_count || !pair->runs[1]->op_count)
        return SB_OK;
    reach->was_followed = true;
    int64_t differing_lanes = 0;
    for (size_t i = 0; i < first->lanes.count; i++) {
        const sb_lane *lane = &first->lanes.items[i];
        differing_lanes +=
            next_difference(lane, sb_matching_lane(pair->runs[1], first, lane->id), 0) != SIZE_MAX;
    }
    int64_t share = sb_max(MOST_OPS / (differing_lanes ? differing_lanes : 1), LEAST_OPS_OF_LANE);
    sb_event ops[2] = {0};
    sb_status status = SB_OK;
    for (size_t i = 0; i < first->lanes.count && status == SB_OK; i++)
        status = follow_lane(pair, &first->lanes.items[i], share, ops, reach);
    free(ops[0].bytes.items);
    free(ops[1].bytes.items);
    for (size_t i = 0; i < reach->count; i++)
        reach->items[i].step = step_of(first, &reach->items[i]);
    return status;
}
