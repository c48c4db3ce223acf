/* A test is a program: CHECK what must hold, and end main with `return check_summary();`. */
#ifndef SB_TESTS_CHECK_H
#define SB_TESTS_CHECK_H

#include <stdio.h>

static long checks_run, checks_failed;

/* CHECK(condition), or CHECK_THAT(condition, format, ...) to say more when it fails. */
#define CHECK_THAT(condition, ...)                                  \
    do {                                                            \
        checks_run++;                                               \
        if (!(condition) && checks_failed++ < 20) {                 \
            fprintf(stderr, "%s:%d: failed: ", __FILE__, __LINE__); \
            fprintf(stderr, __VA_ARGS__);                           \
            fputc('\n', stderr);                                    \
        }                                                           \
    } while (0)
#define CHECK(condition) CHECK_THAT(condition, "%s", #condition)

static inline int check_summary(void) {
    printf("%ld checks, %ld failed\n", checks_run, checks_failed);
    return checks_failed != 0 || checks_run == 0;
}

#endif
