#include "diagnose/characters.h"

#include <string.h>

static bool is_shown(uint32_t point) {
    static const uint32_t hidden[][2] = {
        {0, 0x1f},        {0x7f, 0x9f},     /* controls */
        {0x61c, 0x61c},   {0x200e, 0x200f}, /* marks of direction */
        {0x2028, 0x202e}, {0x2066, 0x2069}, /* line breaks, and overrides of direction */
        {0x200b, 0x200b}, {0xfeff, 0xfeff}, /* spaces of no width */
    };
    for (size_t i = 0; i < SB_COUNT_OF(hidden); i++)
        if (point >= hidden[i][0] && point <= hidden[i][1])
            return false;
    return true;
}

sb_character sb_character_at(const char *text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return (sb_character){bytes[0], 1, is_shown(bytes[0])};
    const sb_character stray = {0xdc00u + bytes[0], 1, false};
    if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
        return stray;
    int length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
    uint32_t point = bytes[0] & 0x7fu >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return stray;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    if (point < least[length] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000))
        return stray;
    return (sb_character){point, length, is_shown(point)};
}

void sb_make_plain(char *text) {
    char *end = text;
    while (*text) {
        sb_character next = sb_character_at(text);
        if (next.is_shown)
            memmove(end, text, (size_t)next.length);
        else
            *end = *text == '\t' ? ' ' : '?';
        end += next.is_shown ? next.length : 1;
        text += next.length;
    }
    *end = '\0';
}

void sb_append_plainly(const char *raw, sb_text *text) {
    size_t start = text->length;
    sb_append(text, "%s", raw);
    sb_make_plain(text->chars + start);
    text->length = start + strlen(text->chars + start);
}
