#include "trace/settings.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/table.h"

uint64_t sb_pin_key(const char *kind, const char *file, uint32_t line) {
    return sb_mix_text(sb_mix_text(line, kind), file);
}

bool sb_has_pin(const sb_pins *pins, uint64_t key) {
    for (size_t i = 0; i < pins->count; i++)
        if (pins->keys[i] == key)
            return true;
    return false;
}

void sb_add_pin(sb_pins *pins, uint64_t key) {
    if (pins->count < SB_MAX_PINS && !sb_has_pin(pins, key))
        pins->keys[pins->count++] = key;
}

/* The variable holds these numbers and then the pins, in hexadecimal and each with a colon; then the folder.
 */
enum {
    VERSION,
    LEVEL,
    STEPS,
    LANE_STEPS,
    LANE,
    FILL,
    CHECK_START,
    RUN_START,
    CLOCK_START,
    PIN_COUNT,
    FIELDS
};

sb_status sb_export_tracing(const sb_tracing *tracing) {
    const uint64_t fields[FIELDS] = {SB_TRACE_VERSION,     tracing->level,     tracing->steps,
                                     tracing->lane_steps,  tracing->lane,      tracing->fill,
                                     tracing->check_start, tracing->run_start, tracing->clock_start,
                                     tracing->pins.count};
    char text[17 * (FIELDS + SB_MAX_PINS) + PATH_MAX], *end = text;
    for (size_t i = 0; i < FIELDS + tracing->pins.count; i++)
        end += sprintf(end, "%" PRIx64 ":", i < FIELDS ? fields[i] : tracing->pins.keys[i - FIELDS]);
    snprintf(end, PATH_MAX, "%s", tracing->folder);
    return setenv(SB_TRACE_VARIABLE, text, 1) == 0
               ? SB_OK
               : sb_fail(SB_OUT_OF_MEMORY, "cannot set " SB_TRACE_VARIABLE);
}

static bool read_numbers(const char **text, uint64_t *numbers, size_t count) {
    for (size_t i = 0; i < count; i++) {
        char *end;
        numbers[i] = strtoull(*text, &end, 16);
        if (end == *text || *end != ':')
            return false;
        *text = end + 1;
    }
    return true;
}

sb_status sb_decode_tracing(const char *text, sb_tracing *tracing) {
    uint64_t fields[FIELDS];
    if (!read_numbers(&text, fields, FIELDS) || fields[VERSION] != SB_TRACE_VERSION ||
        fields[PIN_COUNT] > SB_MAX_PINS || !read_numbers(&text, tracing->pins.keys, fields[PIN_COUNT]) ||
        *text != '/' || strlen(text) >= PATH_MAX)
        return sb_fail(SB_INVALID,
                       SB_TRACE_VARIABLE " is damaged, or was set by another version of samebits");
    tracing->level = fields[LEVEL] == SB_LEVEL_OP ? SB_LEVEL_OP : SB_LEVEL_STEP;
    tracing->steps = (uint32_t)fields[STEPS];
    tracing->lane_steps = (uint32_t)fields[LANE_STEPS];
    tracing->lane = fields[LANE];
    tracing->fill = (uint32_t)fields[FILL];
    tracing->check_start = fields[CHECK_START];
    tracing->run_start = fields[RUN_START];
    tracing->clock_start = fields[CLOCK_START];
    tracing->pins.count = fields[PIN_COUNT];
    snprintf(tracing->folder, sizeof tracing->folder, "%s", text);
    return SB_OK;
}
