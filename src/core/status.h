#ifndef SB_CORE_STATUS_H
#define SB_CORE_STATUS_H

#include <samebits/status.h>

/* Sets the text of sb_last_error(). The arguments may include sb_last_error() itself. */
void sb_set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* return sb_fail(SB_INVALID, "..."). A macro, so that static analysis sees which status comes back. */
#define sb_fail(status, ...) (sb_set_error(__VA_ARGS__), (status))

#define SB_TRY(expression)               \
    do {                                 \
        sb_status tried_ = (expression); \
        if (tried_ != SB_OK)             \
            return tried_;               \
    } while (0)

#endif
