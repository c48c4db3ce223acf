#include "trace/trace.h"

#include <stdlib.h>
#include <unistd.h>

sb_status sb_new_trace(const char *folder, sb_trace **trace) {
    if (strlen(folder) >= PATH_MAX - 128)
        return sb_fail(SB_INVALID, "the path %.64s... is too long", folder);
    *trace = calloc(1, sizeof **trace);
    if (!*trace)
        return sb_fail(SB_OUT_OF_MEMORY, "out of memory");
    snprintf((*trace)->folder, PATH_MAX, "%s", folder);
    (*trace)->descriptor = -1;
    (*trace)->command = (*trace)->seed = "";
    return SB_OK;
}

void sb_free_trace(sb_trace *trace) {
    if (!trace)
        return;
    for (size_t i = 0; i < trace->files.count; i++) {
        sb_trace_file *file = &trace->files.items[i];
        void *arrays[] = {file->texts.items, file->places.items, file->facts.items, file->listed.items,
                          file->op_offsets.items};
        for (size_t j = 0; j < SB_COUNT_OF(arrays); j++)
            free(arrays[j]);
    }
    for (size_t i = 0; i < trace->lanes.count; i++)
        free(trace->lanes.items[i].ops.items);
    for (size_t i = 0; i < trace->texts.count; i++)
        free(trace->texts.items[i]);
    void *arrays[] = {trace->files.items, trace->lanes.items, trace->checkpoints.items,
                      trace->sites.items, trace->notes.items, (void *)trace->texts.items};
    for (size_t i = 0; i < SB_COUNT_OF(arrays); i++)
        free(arrays[i]);
    sb_table *tables[] = {&trace->file_numbers, &trace->lane_numbers,   &trace->checkpoint_numbers,
                          &trace->site_numbers, &trace->note_numbers,   &trace->text_numbers,
                          &trace->repeats,      &trace->initial_weights};
    for (size_t i = 0; i < SB_COUNT_OF(tables); i++)
        sb_free_table(tables[i]);
    if (trace->descriptor >= 0)
        close(trace->descriptor);
    free(trace);
}

void sb_note_damage(sb_trace *trace, const char *file, const char *what) {
    if (!*trace->damage)
        snprintf(trace->damage, sizeof trace->damage, "%.100s %.400s", file, what);
}

sb_word sb_word_in(const sb_trace_file *file, uint32_t number) {
    return number && number <= file->texts.count ? file->texts.items[number - 1] : (sb_word){"", 0};
}

sb_place sb_place_in(const sb_trace_file *file, uint32_t number) {
    return number && number <= file->places.count ? file->places.items[number - 1]
                                                  : (sb_place){"", "", "", 0, 0};
}

/* Lanes are named after their script, but two scripts can still be compared by their main lanes. */
static uint64_t lane_in(const sb_trace *in, const sb_trace *from, uint64_t lane) {
    bool is_renamed = lane == from->lead && !sb_look_up(&in->lane_numbers, lane) &&
                      !sb_look_up(&from->lane_numbers, in->lead);
    return is_renamed ? in->lead : lane;
}

const sb_lane *sb_matching_lane(const sb_trace *in, const sb_trace *from, uint64_t lane) {
    uint64_t number = sb_look_up(&in->lane_numbers, lane_in(in, from, lane));
    return number ? &in->lanes.items[number - 1] : NULL;
}

const sb_checkpoint *sb_matching_checkpoint(const sb_trace *in, const sb_trace *from,
                                            const sb_checkpoint *own) {
    uint64_t number =
        sb_look_up(&in->checkpoint_numbers, sb_mix(lane_in(in, from, own->lane), own->identity));
    return number ? &in->checkpoints.items[number - 1] : NULL;
}

const sb_note *sb_matching_note(const sb_trace *in, const sb_trace *from, const sb_note *own) {
    uint64_t number = sb_look_up(&in->note_numbers, sb_mix(lane_in(in, from, own->lane), own->identity));
    return number ? &in->notes.items[number - 1] : NULL;
}

const sb_site *sb_site_with_key(const sb_trace *trace, uint64_t key) {
    uint64_t number = sb_look_up(&trace->site_numbers, key);
    return number ? &trace->sites.items[number - 1] : NULL;
}

const sb_site *sb_first_site_of(const sb_trace *trace, const char *kind) {
    for (size_t i = 0; i < trace->sites.count; i++)
        if (strcmp(trace->sites.items[i].kind, kind) == 0)
            return &trace->sites.items[i];
    return NULL;
}
