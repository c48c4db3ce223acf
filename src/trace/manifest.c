#include "trace/manifest.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/reader.h"

static const char command_fact[] = "command", seed_fact[] = "seed", parts_fact[] = "parts";

static int length_of_part(const sb_trace_file *file) {
    const char *slash = strrchr(file->name, '/');
    return slash ? (int)(slash + 1 - file->name) : 0;
}

static bool is_manifest(const sb_trace_file *file) {
    return strcmp(file->name + length_of_part(file), SB_RUN_FILE) == 0;
}

sb_status sb_begin_manifest(sb_writer *writer, const char *folder, const char *command, const char *seed,
                            int parts) {
    char path[PATH_MAX + 16], count[16];
    snprintf(path, sizeof path, "%s/" SB_RUN_FILE, folder);
    SB_TRY(sb_begin_file(writer, path));
    sb_write_fact(writer, command_fact, command);
    sb_write_fact(writer, seed_fact, seed);
    snprintf(count, sizeof count, "%d", parts);
    sb_write_fact(writer, parts_fact, count);
    return sb_flush(writer);
}

sb_status sb_end_manifest(sb_writer *writer, const sb_trace *trace) {
    for (size_t i = 0; i < trace->files.count; i++) {
        const sb_trace_file *file = &trace->files.items[i];
        if (is_manifest(file))
            continue;
        char path[PATH_MAX];
        sb_path_of_file(trace, file, path);
        /* A worker may have been killed in the middle of a record. */
        if (!file->is_damaged && truncate(path, (off_t)file->size) != 0 && !writer->failure)
            writer->failure = errno;
        sb_file_record listed = {sb_write_text(writer, file->name), file->checksum, file->size};
        sb_write_record(writer, SB_RECORD_FILE, &listed, sizeof listed);
    }
    sb_write_record(writer, SB_RECORD_END, &trace->end, sizeof trace->end);
    return sb_close_writer(writer);
}

static bool is_read_whole(const sb_trace *trace, const sb_trace_file *file) {
    char path[PATH_MAX];
    struct stat status;
    sb_path_of_file(trace, file, path);
    return stat(path, &status) == 0 && (uint64_t)status.st_size == file->size;
}

static const sb_trace_file *file_beside(const sb_trace *trace, const sb_trace_file *neighbour,
                                        const char *entry, char name[PATH_MAX]) {
    snprintf(name, PATH_MAX, "%.*s%.255s", length_of_part(neighbour), neighbour->name, entry);
    uint64_t number = sb_look_up(&trace->file_numbers, sb_mix_text(0, name));
    return number ? &trace->files.items[number - 1] : NULL;
}

static void verify_listed(sb_trace *trace, const sb_trace_file *manifest) {
    for (size_t i = 0; i < manifest->listed.count; i++) {
        char name[PATH_MAX];
        sb_file_record listed = manifest->listed.items[i];
        const sb_trace_file *file =
            file_beside(trace, manifest, sb_word_in(manifest, listed.name).chars, name);
        if (!file)
            sb_note_damage(trace, name, "is missing");
        else if (file->size != listed.size || file->checksum != listed.checksum)
            sb_note_damage(trace, name, file->size < listed.size ? "is cut short" : "is from another run");
    }
}

static void verify_file(sb_trace *trace, const sb_trace_file *file) {
    char name[PATH_MAX];
    const sb_trace_file *manifest = file_beside(trace, file, SB_RUN_FILE, name);
    if (!manifest)
        sb_note_damage(trace, name, "is missing");
    else if (!manifest->end.ending)
        sb_note_damage(trace, name, "has no end: the recording was killed, or is still going on");
    else if (!is_read_whole(trace, file))
        sb_note_damage(trace, file->name, "does not end with a whole record");
}

static const char *fact_in(const sb_trace_file *manifest, const char *name) {
    for (size_t i = 0; i < manifest->facts.count; i++)
        if (strcmp(manifest->facts.items[i].name, name) == 0)
            return manifest->facts.items[i].value;
    return "";
}

/* As its scheduler counted them, or 0. One part may be compared by itself: its task may have trained alone.
 */
static uint32_t due_parts_in(const sb_trace_file *manifest) {
    return length_of_part(manifest) ? (uint32_t)strtoul(fact_in(manifest, parts_fact), NULL, 10) : 0;
}

/* The position of its manifest, from 1. It is 0 unless the file is in a part for which no scheduler vouches.
 */
static uint64_t loose_part_of(const sb_trace *trace, const sb_trace_file *file) {
    char name[PATH_MAX];
    const sb_trace_file *manifest = file_beside(trace, file, SB_RUN_FILE, name);
    bool is_loose = manifest && length_of_part(manifest) && !due_parts_in(manifest);
    return is_loose ? (uint64_t)(manifest - trace->files.items) + 1 : 0;
}

/* Each loose part that computed has to have ranks, and others than the rest. */
static sb_status require_one_job(const sb_trace *trace, sb_table *part_of_rank, sb_table *ranked_parts) {
    bool is_one_job = true;
    for (size_t i = 0; i < trace->files.count; i++) {
        const sb_trace_file *file = &trace->files.items[i];
        uint64_t part = loose_part_of(trace, file), rank = (uint64_t)file->identity.rank;
        if (!part || file->identity.rank < 0)
            continue;
        SB_TRY(sb_store(ranked_parts, part, 1));
        if (file->must_end || file->has_own_checkpoints) {
            is_one_job &= !sb_look_up(part_of_rank, rank) || sb_look_up(part_of_rank, rank) == part;
            SB_TRY(sb_store(part_of_rank, rank, part));
        }
    }
    for (size_t i = 0; i < trace->files.count; i++) {
        const sb_trace_file *file = &trace->files.items[i];
        uint64_t part = loose_part_of(trace, file);
        is_one_job &= !part || !file->standing || sb_look_up(ranked_parts, part);
    }
    return is_one_job
               ? SB_OK
               : sb_fail(SB_INVALID,
                         "%s holds no trace of its own, and those within it are not the ranks of one job",
                         trace->folder);
}

static sb_status read_kept(sb_trace *trace) {
    SB_TRY(sb_read_parts(trace));
    if (!trace->files.count)
        return sb_fail(
            SB_INVALID,
            "%s holds no trace, nor do the %d levels of folders within it; samebits record makes one",
            trace->folder, SB_DEEPEST_PART);
    for (size_t i = 0; i < trace->files.count; i++)
        verify_file(trace, &trace->files.items[i]);
    sb_table part_of_rank = {0}, ranked_parts = {0};
    sb_status status = require_one_job(trace, &part_of_rank, &ranked_parts);
    sb_free_table(&part_of_rank);
    sb_free_table(&ranked_parts);
    SB_TRY(status);
    size_t listed = 0, parts = 0, due_parts = 0;
    for (size_t i = 0; i < trace->files.count; i++) {
        const sb_trace_file *manifest = &trace->files.items[i];
        if (!is_manifest(manifest))
            continue;
        verify_listed(trace, manifest);
        listed += manifest->listed.count + 1;
        if (parts++ == 0)
            trace->command = fact_in(manifest, command_fact), trace->seed = fact_in(manifest, seed_fact);
        if (parts == 1 || trace->end.ending == SB_FINISHED)
            trace->end = manifest->end;
        due_parts = (size_t)sb_max((int64_t)due_parts, due_parts_in(manifest));
    }
    if (trace->files.count != listed)
        sb_note_damage(trace, SB_RUN_FILE, "does not list every file in the folder");
    if (parts < due_parts) {
        char what[96];
        snprintf(what, sizeof what, "holds the parts of %zu of the job's %zu tasks", parts, due_parts);
        sb_note_damage(trace, "the folder", what);
    }
    return SB_OK;
}

sb_status sb_open_kept_trace(const char *folder, sb_trace **trace) {
    *trace = NULL;
    SB_TRY(sb_new_trace(folder, trace));
    sb_status status = read_kept(*trace);
    if (status != SB_OK) {
        sb_free_trace(*trace);
        *trace = NULL;
    }
    return status;
}
