#include "trace/index.h"

#include <stdlib.h>

static sb_status malformed(void) {
    return sb_fail(SB_INVALID, "a record is malformed");
}

static uint64_t mix_bits(uint64_t hash, sb_bits128 bits) {
    uint64_t halves[2];
    memcpy(halves, &bits, sizeof halves);
    return sb_mix(sb_mix(hash, halves[0]), halves[1]);
}

static sb_status add_text(sb_trace *trace, sb_trace_file *file, const char *chars, size_t size) {
    if (size == 0 || size > SB_MAX_TEXT_LENGTH + 1 || chars[size - 1])
        return malformed();
    uint64_t hash = sb_mix_text(0, chars), number = sb_look_up(&trace->text_numbers, hash);
    if (!number) {
        SB_TRY(SB_RESERVE(trace->texts, 1));
        if (!(trace->texts.items[trace->texts.count] = strdup(chars)))
            return sb_fail(SB_OUT_OF_MEMORY, "out of memory");
        number = ++trace->texts.count;
        SB_TRY(sb_store(&trace->text_numbers, hash, number));
    }
    SB_PUSH(file->texts, (sb_word){trace->texts.items[number - 1], hash});
    return SB_OK;
}

static sb_status add_place(sb_trace_file *file, const sb_place_record *place) {
    SB_PUSH(file->places,
            (sb_place){sb_word_in(file, place->file).chars, sb_word_in(file, place->inner_file).chars,
                       sb_word_in(file, place->module).chars, place->line, place->inner_line});
    return SB_OK;
}

static sb_status enter_lane(sb_trace *trace, uint32_t file, uint64_t id, sb_lane **lane) {
    id ^= trace->files.items[file].twin;
    if (!trace->last_lane || trace->lanes.items[trace->last_lane - 1].id != id)
        trace->last_lane = sb_look_up(&trace->lane_numbers, id);
    if (!trace->last_lane) {
        SB_PUSH(trace->lanes, (sb_lane){.id = id, .file = file});
        SB_TRY(sb_store(&trace->lane_numbers, id, trace->lanes.count));
        trace->last_lane = trace->lanes.count;
    }
    *lane = &trace->lanes.items[trace->last_lane - 1];
    return SB_OK;
}

static void raise_standing(sb_trace_file *file, const sb_event_record *event, bool is_checkpoint) {
    bool is_own = (event->lane ^ file->twin) == file->lane;
    int standing = 1 + 2 * is_checkpoint + is_own;
    if (standing > file->standing)
        file->standing = standing, file->standing_since = event->time;
    *(is_checkpoint ? &file->has_own_checkpoints : &file->has_own_ops) |= is_own;
    file->last_time = event->time;
}

sb_status sb_choose_leads(sb_trace *trace) {
    sb_free_table(&trace->leads);
    for (size_t i = 0; i < trace->files.count; i++) {
        const sb_trace_file *file = &trace->files.items[i], *lead = sb_lead_of(trace, file->identity.rank);
        if (file->standing > (lead ? lead->standing : 0) ||
            (lead && file->standing == lead->standing && file->standing_since < lead->standing_since))
            SB_TRY(sb_store(&trace->leads, (uint64_t)file->identity.rank, i + 1));
    }
    return SB_OK;
}

static sb_status add_member(sb_trace *trace, sb_meeting meeting, sb_op_id op, const sb_lane *lane) {
    if (trace->members.count == UINT32_MAX)
        return malformed();
    uint32_t previous = (uint32_t)sb_look_up(&trace->meeting_numbers, meeting.key);
    SB_PUSH(trace->members, (sb_member){op, (uint32_t)(lane - trace->lanes.items), previous});
    return sb_store(&trace->meeting_numbers, meeting.key, trace->members.count);
}

static sb_status add_op(sb_trace *trace, uint32_t number, const sb_event_record *op, size_t value_count) {
    sb_trace_file *file = &trace->files.items[number];
    if (file->op_offsets.count == UINT32_MAX)
        return malformed();
    sb_op_id id = {number, (uint32_t)file->op_offsets.count};
    SB_PUSH(file->op_offsets, file->size);
    if (op->flags & SB_OP_ALLOCATES)
        return SB_OK;
    uint64_t result = sb_word_in(file, op->name).hash;
    const sb_value_record *values = (const sb_value_record *)(op + 1);
    for (size_t i = 0; i < value_count; i++)
        if ((values[i].flags & (SB_VALUE_OUTPUT | SB_VALUE_UNFILLED)) == SB_VALUE_OUTPUT)
            result = mix_bits(result, values[i].digest);
    sb_lane *lane;
    SB_TRY(enter_lane(trace, number, op->lane, &lane));
    SB_PUSH(lane->ops, (sb_lane_op){result, id});
    trace->op_count++;
    raise_standing(file, op, false);
    const sb_value_record *meeting = sb_meeting_among(values, value_count);
    return meeting ? add_member(trace, sb_meeting_in(meeting), id, lane) : SB_OK;
}

static sb_status follow_weights(sb_trace *trace, const sb_series *series, const sb_checkpoint *point) {
    uint64_t key = sb_mix(series->lane, series->which), state = mix_bits(0, point->digest) | 1;
    if (series->kind == SB_INITIAL_WEIGHTS) {
        trace->has_initial_weights = true;
        return sb_store(&trace->initial_weights, key, state);
    }
    if (series->kind == SB_WEIGHTS) {
        uint64_t initial = sb_look_up(&trace->initial_weights, key);
        sb_trace_file *file = &trace->files.items[point->file];
        trace->has_changed_weights |= initial && initial != state;
        file->steps = (uint32_t)sb_max(file->steps, point->step);
        trace->steps = (uint32_t)sb_max(trace->steps, point->step);
    }
    return SB_OK;
}

static sb_status enter_series(sb_trace *trace, uint64_t lane, const sb_event_record *event,
                              sb_series **series) {
    uint64_t key = sb_series_key(lane, event->flags, event->arguments);
    uint64_t number = sb_look_up(&trace->series_numbers, key);
    if (!number) {
        /* Most series are a module's last state, and stay at one. */
        SB_TRY(SB_RESERVE(trace->series, 1));
        sb_series added = {lane, event->arguments, event->flags, {malloc(sizeof(sb_checkpoint)), 0, 1}, 0};
        if (!added.points.items)
            return sb_fail(SB_OUT_OF_MEMORY, "out of memory");
        trace->series.items[trace->series.count++] = added;
        SB_TRY(sb_store(&trace->series_numbers, key, number = trace->series.count));
    }
    *series = &trace->series.items[number - 1];
    return SB_OK;
}

static sb_status insert_by_step(sb_series *series, sb_checkpoint point) {
    SB_TRY(SB_RESERVE(series->points, 1));
    size_t at = series->points.count++;
    for (; at > 0 && series->kind != SB_FINAL_MODEL && series->points.items[at - 1].step > point.step; at--)
        series->points.items[at] = series->points.items[at - 1];
    series->points.items[at] = point;
    return SB_OK;
}

static sb_status add_checkpoint(sb_trace *trace, uint32_t number, const sb_event_record *event,
                                size_t count) {
    sb_trace_file *file = &trace->files.items[number];
    const sb_value_record *values = (const sb_value_record *)(event + 1);
    bool is_folded = file->identity.level == SB_LEVEL_STEP;
    if (event->flags >= SB_CHECKPOINT_KINDS || (is_folded && count != 1) || file->size >> SB_OFFSET_BITS)
        return malformed();
    sb_lane *lane;
    sb_series *series;
    SB_TRY(enter_lane(trace, number, event->lane, &lane));
    SB_TRY(enter_series(trace, lane->id, event, &series));
    sb_bits128 digest = {{0}};
    for (size_t i = 0; i < count; i++) {
        if (is_folded)
            digest = values[i].digest;
        else
            sb_fold_digest(&digest, values[i].digest, series->kind);
        trace->has_unreadable_weights |=
            series->kind != SB_OUTPUTS && series->kind != SB_CARRIED && values[i].flags & SB_VALUE_UNREADABLE;
    }
    sb_checkpoint point = {digest, event->time, file->size, number, event->step};
    SB_TRY(insert_by_step(series, point));
    trace->checkpoint_count++;
    raise_standing(file, event, true);
    trace->has_outputs |= series->kind == SB_OUTPUTS;
    return follow_weights(trace, series, &point);
}

static sb_status add_value_of_note(sb_trace *trace, uint32_t file, uint32_t site,
                                   const sb_note_record *record) {
    uint64_t lane = record->lane ^ trace->files.items[file].twin,
             key = sb_mix(lane, trace->sites.items[site].key);
    uint64_t number = sb_look_up(&trace->note_numbers, key);
    if (!number) {
        SB_PUSH(trace->note_series, (sb_note_series){.lane = lane, .site = site, .file = file});
        SB_TRY(sb_store(&trace->note_numbers, key, number = trace->note_series.count));
    }
    SB_PUSH(trace->note_series.items[number - 1].notes, (sb_note){mix_bits(0, record->value), record->time});
    return SB_OK;
}

static sb_status add_note(sb_trace *trace, uint32_t number, const sb_note_record *record) {
    const sb_trace_file *file = &trace->files.items[number];
    sb_word kind = sb_word_in(file, record->kind), subject = sb_word_in(file, record->subject);
    sb_place place = sb_place_in(file, record->place);
    /* By its base name, since two machines keep a project in different folders. */
    const char *slash = strrchr(place.file, '/');
    uint64_t key =
        sb_mix_text(sb_mix(sb_mix(kind.hash, subject.hash), place.line), slash ? slash : place.file);
    uint64_t position = sb_look_up(&trace->site_numbers, key);
    if (!position) {
        SB_PUSH(trace->sites, (sb_site){key, record->time, kind.chars, subject.chars, place, number, 0});
        SB_TRY(sb_store(&trace->site_numbers, key, position = trace->sites.count));
    }
    sb_site *site = &trace->sites.items[position - 1];
    site->flags |= record->flags;
    if (record->time < site->first_time)
        site->first_time = record->time, site->file = number;
    SB_TRY(sb_store(&trace->last_notes, sb_mix(key, number), record->time ? record->time : 1));
    return record->flags & SB_NOTE_HAS_VALUE
               ? add_value_of_note(trace, number, (uint32_t)position - 1, record)
               : SB_OK;
}

static sb_status add_identity(sb_trace *trace, sb_trace_file *file, const sb_process_record *identity) {
    if (file->has_identity || (identity->level != SB_LEVEL_STEP && identity->level != SB_LEVEL_OP) ||
        (trace->level && trace->level != identity->level) || identity->rank < -1)
        return malformed();
    file->identity = *identity, file->has_identity = true;
    file->lane = identity->role ^ file->twin;
    trace->level = identity->level;
    return SB_OK;
}

static sb_status add_rank(sb_trace *trace, sb_trace_file *file, const sb_rank_record *record) {
    if (!file->has_identity || record->rank < -1 || record->rank >= record->rank_count)
        return malformed();
    if (record->rank_count > SB_MAX_RANK_COUNT)
        return sb_fail(SB_UNSUPPORTED, "%s is of a job with %d ranks; the limit is %d", trace->folder,
                       record->rank_count, SB_MAX_RANK_COUNT);
    file->lane = record->lane ^ file->twin;
    file->must_end = record->flags & SB_RANK_MUST_END, file->holds_lock = record->flags & SB_RANK_HOLDS_LOCK;
    trace->has_group = true;
    if (record->rank < 0)
        return SB_OK;
    file->identity.rank = record->rank;
    trace->rank_count = (int)sb_max(trace->rank_count, record->rank_count);
    return sb_store(&trace->joined_ranks, (uint64_t)record->rank, 1);
}

static sb_status add_event(sb_trace *trace, uint32_t file, unsigned type, const void *body, size_t size) {
    size_t of_values = size - sizeof(sb_event_record);
    if (of_values % sizeof(sb_value_record))
        return malformed();
    return (type == SB_RECORD_OP ? add_op : add_checkpoint)(trace, file, body,
                                                            of_values / sizeof(sb_value_record));
}

sb_status sb_index_record(sb_trace *trace, uint32_t number, unsigned type, const void *body, size_t size) {
    static const size_t least_sizes[] = {
        [SB_RECORD_PROCESS] = sizeof(sb_process_record),  [SB_RECORD_PLACE] = sizeof(sb_place_record),
        [SB_RECORD_OP] = sizeof(sb_event_record),         [SB_RECORD_NOTE] = sizeof(sb_note_record),
        [SB_RECORD_CHECKPOINT] = sizeof(sb_event_record), [SB_RECORD_FACT] = sizeof(sb_fact_record),
        [SB_RECORD_FILE] = sizeof(sb_file_record),        [SB_RECORD_END] = sizeof(sb_end_record),
        [SB_RECORD_RANK] = sizeof(sb_rank_record)};
    sb_trace_file *file = &trace->files.items[number];
    if (type >= SB_COUNT_OF(least_sizes) || size < least_sizes[type] || file->end.ending)
        return malformed();
    const sb_fact_record *fact = body;
    const sb_end_record *end = body;
    switch (type) {
    case SB_RECORD_PROCESS:
        return add_identity(trace, file, body);
    case SB_RECORD_RANK:
        return add_rank(trace, file, body);
    case SB_RECORD_TEXT:
        return add_text(trace, file, body, size);
    case SB_RECORD_PLACE:
        return add_place(file, body);
    case SB_RECORD_OP:
    case SB_RECORD_CHECKPOINT:
        return file->has_identity ? add_event(trace, number, type, body, size) : malformed();
    case SB_RECORD_NOTE:
        return add_note(trace, number, body);
    case SB_RECORD_FACT:
        SB_PUSH(file->facts,
                (sb_fact){sb_word_in(file, fact->name).chars, sb_word_in(file, fact->value).chars});
        return SB_OK;
    case SB_RECORD_FILE:
        SB_PUSH(file->listed, *(const sb_file_record *)body);
        return SB_OK;
    case SB_RECORD_END:
        if (end->ending < SB_FINISHED || end->ending > SB_CUT_OFF)
            return malformed();
        file->end = *end;
        return SB_OK;
    default:
        return malformed();
    }
}
