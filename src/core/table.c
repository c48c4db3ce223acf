#include "core/table.h"

#include <stdlib.h>

struct sb_table_entry {
    uint64_t key, value;
};

sb_status sb_reserve(void *items, size_t *capacity, size_t needed, size_t item_size) {
    if (needed <= *capacity)
        return SB_OK;
    void *memory;
    memcpy((void *)&memory, items, sizeof memory);
    size_t larger = needed + needed / 2 + 4;
    memory = reallocarray(memory, larger, item_size);
    if (!memory)
        return sb_fail(SB_OUT_OF_MEMORY, "out of memory");
    memcpy(items, (void *)&memory, sizeof memory);
    *capacity = larger;
    return SB_OK;
}

uint64_t sb_mix_text(uint64_t hash, const char *text) {
    size_t length = strlen(text);
    for (size_t start = 0; start < length; start += 8) {
        uint64_t word = 0;
        memcpy(&word, text + start, length - start < 8 ? length - start : 8);
        hash = sb_mix(hash, word);
    }
    return sb_mix(hash, length);
}

static struct sb_table_entry *entry_for(const sb_table *table, uint64_t key) {
    size_t at = sb_mix(0, key) & (table->capacity - 1);
    while (table->entries[at].value && table->entries[at].key != key)
        at = (at + 1) & (table->capacity - 1);
    return &table->entries[at];
}

uint64_t sb_look_up(const sb_table *table, uint64_t key) {
    return table->capacity ? entry_for(table, key)->value : 0;
}

static sb_status double_capacity(sb_table *table) {
    sb_table larger = {.count = table->count, .capacity = table->capacity ? 2 * table->capacity : 16};
    larger.entries = calloc(larger.capacity, sizeof *larger.entries);
    if (!larger.entries)
        return sb_fail(SB_OUT_OF_MEMORY, "out of memory");
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].value)
            *entry_for(&larger, table->entries[i].key) = table->entries[i];
    free(table->entries);
    *table = larger;
    return SB_OK;
}

sb_status sb_store(sb_table *table, uint64_t key, uint64_t value) {
    if (4 * table->count >= 3 * table->capacity)
        SB_TRY(double_capacity(table));
    struct sb_table_entry *entry = entry_for(table, key);
    table->count += !entry->value;
    *entry = (struct sb_table_entry){key, value};
    return SB_OK;
}

void sb_free_table(sb_table *table) {
    free(table->entries);
    *table = (sb_table){0};
}
