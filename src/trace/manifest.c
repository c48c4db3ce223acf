#include "trace/manifest.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/reader.h"

static const char command_fact[] = "command", seed_fact[] = "seed";

static bool is_manifest(const sb_trace_file *file) {
    return strcmp(file->name, SB_RUN_FILE) == 0;
}

sb_status sb_begin_manifest(sb_writer *writer, const char *folder, const char *command, const char *seed) {
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s/" SB_RUN_FILE, folder);
    SB_TRY(sb_begin_file(writer, path));
    sb_write_fact(writer, command_fact, command);
    sb_write_fact(writer, seed_fact, seed);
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

static void verify(sb_trace *trace, const sb_trace_file *manifest) {
    if (!manifest->end.ending)
        sb_note_damage(trace, SB_RUN_FILE, "has no end: the recording was killed, or is still going on");
    for (size_t i = 0; i < trace->files.count; i++)
        if (!is_read_whole(trace, &trace->files.items[i]))
            sb_note_damage(trace, trace->files.items[i].name, "does not end with a whole record");
    for (size_t i = 0; i < manifest->listed.count; i++) {
        sb_file_record listed = manifest->listed.items[i];
        sb_word name = sb_word_in(manifest, listed.name);
        uint64_t number = sb_look_up(&trace->file_numbers, name.hash);
        const sb_trace_file *file = number ? &trace->files.items[number - 1] : NULL;
        if (!file)
            sb_note_damage(trace, name.chars, "is missing");
        else if (file->size != listed.size || file->checksum != listed.checksum)
            sb_note_damage(trace, name.chars,
                           file->size < listed.size ? "is cut short" : "is from another run");
    }
    if (trace->files.count != manifest->listed.count + 1)
        sb_note_damage(trace, SB_RUN_FILE, "does not list every file in the folder");
}

static sb_status read_kept(sb_trace *trace) {
    SB_TRY(sb_follow_trace(trace));
    if (!trace->files.count)
        return sb_fail(SB_INVALID, "%s holds no trace; samebits record makes one", trace->folder);
    uint64_t number = sb_look_up(&trace->file_numbers, sb_mix_text(0, SB_RUN_FILE));
    if (!number) {
        sb_note_damage(trace, SB_RUN_FILE, "is missing");
        return SB_OK;
    }
    const sb_trace_file *manifest = &trace->files.items[number - 1];
    for (size_t i = 0; i < manifest->facts.count; i++) {
        sb_fact fact = manifest->facts.items[i];
        if (strcmp(fact.name, command_fact) == 0)
            trace->command = fact.value;
        else if (strcmp(fact.name, seed_fact) == 0)
            trace->seed = fact.value;
    }
    trace->end = manifest->end;
    verify(trace, manifest);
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
