#include "trace/reader.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trace/folder.h"
#include "trace/index.h"

enum { CHUNK_SIZE = 1 << 18, USUAL_EVENT_SIZE = 512 };

typedef SB_ARRAY(char) buffer;

void sb_path_of_file(const sb_trace *trace, const sb_trace_file *file, char path[PATH_MAX]) {
    snprintf(path, PATH_MAX, "%.*s/%s", SB_LONGEST_FOLDER, trace->folder, file->name);
}

static sb_status cannot_read(const sb_trace *trace, size_t file) {
    return sb_fail(SB_SYSTEM_ERROR, "cannot read %s/%s: %s", trace->folder, trace->files.items[file].name,
                   strerror(errno));
}

static sb_status read_at(sb_trace *trace, size_t file, uint64_t offset, void *into, size_t size,
                         size_t *count) {
    if (trace->descriptor < 0 || trace->open_file != file) {
        char path[PATH_MAX];
        sb_path_of_file(trace, &trace->files.items[file], path);
        if (trace->descriptor >= 0)
            close(trace->descriptor);
        trace->descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
        trace->open_file = file;
    }
    ssize_t got = -1;
    while (trace->descriptor >= 0 && (got = pread(trace->descriptor, into, size, (off_t)offset)) < 0 &&
           errno == EINTR)
        continue;
    *count = got < 0 ? 0 : (size_t)got;
    return got < 0 ? cannot_read(trace, file) : SB_OK;
}

static sb_status give_up(sb_trace *trace, sb_trace_file *file, const char *what) {
    file->is_damaged = true;
    sb_note_damage(trace, file->name, what);
    return SB_OK;
}

static sb_status read_header(sb_trace *trace, uint32_t number) {
    sb_trace_file *file = &trace->files.items[number];
    sb_file_header header;
    size_t count;
    SB_TRY(read_at(trace, number, 0, &header, sizeof header, &count));
    if (count < sizeof header)
        return SB_OK;
    if (memcmp(header.magic, SB_TRACE_MAGIC, sizeof header.magic) != 0 || header.trace_version == 0)
        return give_up(trace, file, "is not a trace");
    if (header.trace_version > SB_TRACE_VERSION)
        return sb_fail(SB_UNSUPPORTED,
                       "%s was written by a newer samebits, in trace format %u; this one reads up to %d",
                       trace->folder, header.trace_version, SB_TRACE_VERSION);
    trace->numerics_version = header.numerics_version;
    file->checksum = sb_checksum(0, &header, sizeof header);
    file->size = sizeof header;
    return SB_OK;
}

/* `next_size` gets the size of the first record that is not all there, as far as it is known. */
static sb_status take_records(sb_trace *trace, uint32_t number, const char *bytes, size_t count,
                              size_t *next_size) {
    sb_trace_file *file = &trace->files.items[number];
    for (size_t at = 0; (*next_size = sizeof(sb_record_header)) <= count - at; at += *next_size) {
        const sb_record_header *header = (const sb_record_header *)(bytes + at);
        size_t size = *next_size = header->size_and_type & 0xffffff;
        if (size < sizeof *header || size % 8)
            return give_up(trace, file, "has a record of an impossible size");
        if (size > count - at)
            break;
        if (sb_checksum(file->checksum, bytes + at + 4, size - 4) != header->checksum)
            return give_up(trace, file, "has a record that fails its checksum");
        sb_status status = sb_index_record(trace, number, header->size_and_type >> 24, header + 1, size - 8);
        if (status != SB_OK)
            return status == SB_INVALID ? give_up(trace, file, "has a malformed record") : status;
        file->checksum = header->checksum;
        file->size += size;
    }
    return SB_OK;
}

static sb_status follow_file(sb_trace *trace, uint32_t number, buffer *chunk) {
    const sb_trace_file *file = &trace->files.items[number];
    if (!file->size && !file->is_damaged)
        SB_TRY(read_header(trace, number));
    for (size_t next_size = 0; file->size && !file->is_damaged && !file->end.ending;) {
        size_t asked = next_size > CHUNK_SIZE ? next_size : CHUNK_SIZE, count;
        SB_TRY(SB_RESERVE(*chunk, asked));
        SB_TRY(read_at(trace, number, file->size, chunk->items, asked, &count));
        SB_TRY(take_records(trace, number, chunk->items, count, &next_size));
        if (count < asked)
            break;
    }
    return SB_OK;
}

static sb_status meet_file(sb_trace *trace, const char *name) {
    uint64_t key = sb_mix_text(0, name);
    if (sb_look_up(&trace->file_numbers, key))
        return SB_OK;
    if (trace->files.count == SB_MAX_FILES)
        return sb_fail(SB_UNSUPPORTED, "%s has had over %d files", trace->folder, SB_MAX_FILES);
    sb_trace_file file = {.identity.rank = -1};
    snprintf(file.name, sizeof file.name, "%s", name);
    /* The parts were recorded apart, so their processes can have one role. */
    const char *slash = strrchr(name, '/'), *entry = slash ? slash + 1 : name, *dash = strrchr(entry, '-');
    uint64_t of_entry = sb_mix_text(0, entry), namesakes = sb_look_up(&trace->namesakes, of_entry);
    file.twin = (dash ? strtoull(dash + 1, NULL, 10) : 0) ^ namesakes << 32;
    SB_PUSH(trace->files, file);
    SB_TRY(sb_store(&trace->namesakes, of_entry, namesakes + 1));
    return sb_store(&trace->file_numbers, key, trace->files.count);
}

static sb_status meet_files(sb_trace *trace, int depth) {
    sb_names names = {0};
    sb_status status = sb_list_trace_files(trace->folder, depth, &names);
    for (size_t i = 0; status == SB_OK && i < names.count; i++)
        status = meet_file(trace, names.items[i]);
    sb_free_names(&names);
    return status;
}

static sb_status follow_files(sb_trace *trace) {
    sb_status status = SB_OK;
    buffer chunk = {0};
    for (uint32_t i = 0; status == SB_OK && i < trace->files.count; i++)
        status = follow_file(trace, i, &chunk);
    free(chunk.items);
    return status == SB_OK ? sb_choose_leads(trace) : status;
}

sb_status sb_follow_trace(sb_trace *trace) {
    SB_TRY(meet_files(trace, 0));
    return follow_files(trace);
}

sb_status sb_read_parts(sb_trace *trace) {
    SB_TRY(meet_files(trace, SB_DEEPEST_PART));
    return follow_files(trace);
}

bool sb_has_let_go(const sb_trace *trace, const sb_trace_file *file) {
    char path[PATH_MAX];
    sb_path_of_file(trace, file, path);
    int descriptor = file->holds_lock ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (descriptor < 0)
        return false;
    struct flock lock = {.l_type = F_RDLCK};
    bool is_free = fcntl(descriptor, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
    close(descriptor);
    return is_free;
}

static sb_status read_event(sb_trace *trace, uint32_t file, uint64_t offset, sb_event *event) {
    const size_t least = sizeof(sb_record_header) + sizeof(sb_event_record);
    size_t size = USUAL_EVENT_SIZE, count = 0;
    for (int round = 0; round < 2 && count < size; round++) {
        SB_TRY(SB_RESERVE(event->bytes, size));
        SB_TRY(read_at(trace, file, offset, event->bytes.items, size, &count));
        size = count < least ? least : ((sb_record_header *)event->bytes.items)->size_and_type & 0xffffff;
    }
    if (size < least || count < size)
        return sb_fail(SB_SYSTEM_ERROR, "the trace %s changed while it was being read", trace->folder);
    event->record = (const sb_event_record *)(event->bytes.items + sizeof(sb_record_header));
    event->values = (const sb_value_record *)(event->record + 1);
    event->count = (size - least) / sizeof(sb_value_record);
    event->file = file;
    return SB_OK;
}

sb_status sb_read_op(sb_trace *trace, sb_op_id id, sb_event *event) {
    event->ops_before = id.number;
    return read_event(trace, id.file, trace->files.items[id.file].op_offsets.items[id.number], event);
}

sb_status sb_read_checkpoint(sb_trace *trace, const sb_checkpoint *checkpoint, sb_event *event) {
    const sb_trace_file *file = &trace->files.items[checkpoint->file];
    size_t low = 0, high = file->op_offsets.count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (file->op_offsets.items[middle] < checkpoint->offset)
            low = middle + 1;
        else
            high = middle;
    }
    event->ops_before = (uint32_t)low;
    return read_event(trace, checkpoint->file, checkpoint->offset, event);
}

bool sb_producer_of(const sb_event *event, const sb_value_record *value, sb_op_id *id) {
    *id = (sb_op_id){event->file, event->ops_before - value->producer};
    return value->producer && value->producer <= event->ops_before;
}
