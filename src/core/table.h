/* A growing array, and a hash table of 64-bit numbers. */
#ifndef SB_CORE_TABLE_H
#define SB_CORE_TABLE_H

#include <string.h>

#include "core/base.h"
#include "core/status.h"

/* Starts as {0}; free(items) ends it. */
#define SB_ARRAY(type)          \
    struct {                    \
        type *items;            \
        size_t count, capacity; \
    }

/* Makes room for `more` items after the present ones. */
#define SB_RESERVE(array, more) \
    sb_reserve(&(array).items, &(array).capacity, (array).count + (more), sizeof *(array).items)
sb_status sb_reserve(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Returns from the calling function if memory has run out. */
#define SB_PUSH(array, ...)                             \
    do {                                                \
        SB_TRY(SB_RESERVE(array, 1));                   \
        (array).items[(array).count++] = (__VA_ARGS__); \
    } while (0)

/* For keys and fingerprints. Each step is one-to-one in either argument. */
SB_INLINE uint64_t sb_mix(uint64_t hash, uint64_t word) {
    hash = (hash * 0x9e3779b97f4a7c15u + 0x632be59bd9b4e019u) ^ word;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93u;
    hash = (hash ^ hash >> 32) * 0xd6e8feb86659fd93u;
    return hash ^ hash >> 32;
}

uint64_t sb_mix_text(uint64_t hash, const char *text);

/* Starts as {0}. A value of 0 means that the key is absent. */
typedef struct {
    struct sb_table_entry *entries;
    size_t count, capacity;
} sb_table;

uint64_t sb_look_up(const sb_table *table, uint64_t key);
sb_status sb_store(sb_table *table, uint64_t key, uint64_t value); /* value is not 0 */
void sb_free_table(sb_table *table);

#endif
