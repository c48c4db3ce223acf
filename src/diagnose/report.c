#include "diagnose/report.h"

#include <stdarg.h>

void sb_add_remark(sb_report *report, const char *format, ...) {
    if (report->remark_count == SB_MAX_REMARKS)
        return;
    char *remark = report->remarks[report->remark_count];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(remark, sizeof *report->remarks, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < report->remark_count; i++)
        if (strcmp(report->remarks[i], remark) == 0)
            return;
    report->remark_count++;
}

void sb_append_fix(const sb_report *report, const sb_finding *finding, sb_text *text) {
    if (finding->fixed_by_run)
        sb_append(text, "samebits run -- %s", *report->command ? report->command : "COMMAND");
    else
        sb_append(text, "%s", finding->fix);
}

int sb_utf8_length(const char *text) {
    static const uint32_t least[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    int length = bytes[0] >= 0xf8   ? 0
                 : bytes[0] >= 0xf0 ? 4
                 : bytes[0] >= 0xe0 ? 3
                 : bytes[0] >= 0xc0 ? 2
                                    : 0;
    uint32_t point = bytes[0] & 0x7fu >> length;
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        point = point << 6 | (bytes[i] & 0x3f);
    }
    return point < least[length] || point > 0x10ffff || (point >= 0xd800 && point < 0xe000) ? 0 : length;
}
