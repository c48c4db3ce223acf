/* An input of the trace fuzzer is the records of two traces. They lie as on disk, except that a record's
 * checksum gives way to its address. The writer then makes the checksums, so the reader gets past them. */
#ifndef SB_TESTS_TRACE_INPUT_H
#define SB_TESTS_TRACE_INPUT_H

#include <stdint.h>

enum { PROCESSES = 3, MANIFEST = PROCESSES, FILES };
enum { BOTH_RUNS, FIRST_RUN, SECOND_RUN, RUN_CHOICES };

typedef struct {
    uint8_t runs, file, unused[2];
    uint8_t size, unused_size[2]; /* with these 8 bytes */
    uint8_t type;
} addressed_header;

#endif
