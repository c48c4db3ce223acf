#include <pthread.h>
#include <string.h>

#include "trace/format.h"

static uint32_t remainders[256];
static pthread_once_t tabulated = PTHREAD_ONCE_INIT;

static void tabulate(void) {
    for (uint32_t byte = 0; byte < 256; byte++) {
        uint32_t remainder = byte;
        for (int bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ (remainder & 1 ? 0x82f63b78u : 0);
        remainders[byte] = remainder;
    }
}

#ifdef __x86_64__
__attribute__((target("sse4.2"))) static uint32_t by_instruction(uint32_t state, const uint8_t *bytes,
                                                                 size_t count) {
    for (uint64_t word; count >= sizeof word; count -= sizeof word, bytes += sizeof word) {
        memcpy(&word, bytes, sizeof word);
        state = (uint32_t)__builtin_ia32_crc32di(state, word);
    }
    while (count--)
        state = __builtin_ia32_crc32qi(state, *bytes++);
    return state;
}
#endif

uint32_t sb_checksum(uint32_t previous, const void *bytes, size_t count) {
    uint32_t state = ~previous;
#ifdef __x86_64__
    if (__builtin_cpu_supports("sse4.2"))
        return ~by_instruction(state, bytes, count);
#endif
    pthread_once(&tabulated, tabulate);
    for (const uint8_t *byte = bytes; count--; byte++)
        state = state >> 8 ^ remainders[(state ^ *byte) & 255];
    return ~state;
}
