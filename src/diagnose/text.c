#include "diagnose/text.h"

#include <stdarg.h>
#include <stdio.h>

sb_text sb_text_in(char *buffer, size_t capacity) {
    buffer[0] = '\0';
    return (sb_text){buffer, capacity, 0};
}

void sb_append(sb_text *text, const char *format, ...) {
    size_t room = text->capacity - text->length;
    va_list arguments;
    va_start(arguments, format);
    int wanted = vsnprintf(text->chars + text->length, room, format, arguments);
    va_end(arguments);
    if (wanted > 0)
        text->length += (size_t)wanted < room ? (size_t)wanted : room - 1;
}
