#include "cli/colour.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool sb_is_terminal(FILE *stream) {
    const char *kind = getenv("TERM");
    return isatty(fileno(stream)) && !(kind && strcmp(kind, "dumb") == 0);
}

static bool wants_colour(FILE *stream) {
    const char *refusal = getenv("NO_COLOR");
    return sb_is_terminal(stream) && !(refusal && *refusal);
}

static bool begins_with(const char *line, const char *start) {
    return strncmp(line, start, strlen(start)) == 0;
}

/* NULL for a plain line. */
static const char *style_of(const char *line) {
    for (size_t i = 0; i < SB_CAUSE_COUNT; i++)
        if (begins_with(line, sb_causes[i].name) && line[strlen(sb_causes[i].name)] == ':')
            return "1";
    return begins_with(line, "  at ") ? "36" : begins_with(line, "  fix ") ? "32" : NULL;
}

static void put_in_colour(const char *text, sb_verdict verdict, FILE *stream) {
    static const char *const headlines[] = {[SB_SAME] = "1;32", [SB_DIFFERS] = "1;31", [SB_TROUBLE] = "1;33"};
    for (const char *line = text; *line;) {
        const char *style = line == text ? headlines[verdict] : style_of(line);
        int length = (int)strcspn(line, "\n");
        if (style)
            fprintf(stream, "\033[%sm%.*s\033[0m\n", style, length, line);
        else
            fprintf(stream, "%.*s\n", length, line);
        line += length + (line[length] == '\n');
    }
}

void sb_show_report(const sb_report *report, const char *folder, FILE *stream) {
    char *text = NULL;
    size_t size;
    FILE *memory = wants_colour(stream) ? open_memstream(&text, &size) : NULL;
    if (memory)
        sb_write_text_report(report, folder, memory);
    bool is_whole = memory && !ferror(memory);
    if (memory && fclose(memory) == 0 && is_whole && text)
        put_in_colour(text, report->verdict, stream);
    else
        sb_write_text_report(report, folder, stream);
    free(text);
}
