#include "trace/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <samebits/version.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FLUSH_SIZE = 1 << 16 };

static bool holds_own_file(const sb_writer *writer) {
    struct stat file;
    return *writer->path && fstat(writer->descriptor, &file) == 0 && file.st_dev == writer->device &&
           file.st_ino == writer->inode;
}

static sb_status failure_of(const sb_writer *writer) {
    return writer->failure ? sb_fail(SB_SYSTEM_ERROR, "cannot write the trace %s: %s", writer->path,
                                     strerror(writer->failure))
                           : SB_OK;
}

sb_status sb_flush(sb_writer *writer) {
    if (writer->failure || !writer->unwritten.count)
        return failure_of(writer);
    /* A script may close every descriptor, and the number may by now stand for a file of the user's. */
    if (!holds_own_file(writer))
        writer->descriptor = open(writer->path, O_WRONLY | O_APPEND | O_CLOEXEC);
    if (writer->descriptor < 0)
        writer->failure = errno;
    for (size_t done = 0; !writer->failure && done < writer->unwritten.count;) {
        ssize_t written =
            write(writer->descriptor, writer->unwritten.items + done, writer->unwritten.count - done);
        if (written >= 0)
            done += (size_t)written;
        else if (errno != EINTR)
            writer->failure = errno;
    }
    writer->unwritten.count = 0;
    return failure_of(writer);
}

bool sb_lock_file(const sb_writer *writer) {
    return holds_own_file(writer) &&
           fcntl(writer->descriptor, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0;
}

static size_t record_size(size_t body_size) {
    return sizeof(sb_record_header) + (body_size + 7) / 8 * 8;
}

static void lay_out(char *record, sb_record_type type, const void *body, size_t size) {
    sb_record_header header = {0, (uint32_t)record_size(size) | (uint32_t)type << 24};
    memset(record + record_size(size) - 8, 0, 8);
    memcpy(record, &header, sizeof header);
    memcpy(record + sizeof header, body, size);
}

void sb_write_record(sb_writer *writer, sb_record_type type, const void *body, size_t size) {
    size_t whole = record_size(size);
    if (whole > SB_MAX_RECORD_SIZE)
        writer->failure = EMSGSIZE;
    else if (SB_RESERVE(writer->unwritten, whole) != SB_OK)
        writer->failure = ENOMEM;
    if (writer->failure || !*writer->path)
        return;
    char *record = writer->unwritten.items + writer->unwritten.count;
    lay_out(record, type, body, size);
    writer->checksum = sb_checksum(writer->checksum, record + 4, whole - 4);
    memcpy(record, &writer->checksum, 4);
    writer->unwritten.count += whole;
    if (writer->unwritten.count >= FLUSH_SIZE)
        sb_flush(writer);
}

void sb_leave_file(sb_writer *writer) {
    if (holds_own_file(writer))
        close(writer->descriptor);
    *writer->path = '\0';
    writer->unwritten.count = 0;
}

sb_status sb_begin_file(sb_writer *writer, const char *path) {
    int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC, 0600);
    if (descriptor < 0 && errno == EEXIST)
        return sb_fail(SB_INVALID, "%s exists already", path);
    struct stat file = {0};
    /* An earlier failure stands: it has lost a text or a place that this file needs. */
    if ((descriptor < 0 || fstat(descriptor, &file) != 0) && !writer->failure)
        writer->failure = errno;
    snprintf(writer->path, sizeof writer->path, "%s", path);
    writer->descriptor = descriptor, writer->device = file.st_dev, writer->inode = file.st_ino;

    sb_file_header header = {.trace_version = SB_TRACE_VERSION, .numerics_version = SB_NUMERICS_VERSION};
    memcpy(header.magic, SB_TRACE_MAGIC, sizeof header.magic);
    SB_TRY(SB_RESERVE(writer->unwritten, sizeof header));
    memcpy(writer->unwritten.items, &header, sizeof header);
    writer->unwritten.count = sizeof header;
    writer->checksum = sb_checksum(0, &header, sizeof header);
    for (size_t at = 0; at < writer->definitions.count;) {
        sb_record_header known;
        memcpy(&known, writer->definitions.items + at, sizeof known);
        size_t size = known.size_and_type & 0xffffff;
        sb_write_record(writer, known.size_and_type >> 24, writer->definitions.items + at + sizeof known,
                        size - sizeof known);
        at += size;
    }
    return failure_of(writer);
}

static uint32_t define(sb_writer *writer, sb_record_type type, uint64_t hash, const void *body, size_t size,
                       uint32_t *count) {
    if (SB_RESERVE(writer->definitions, record_size(size)) != SB_OK ||
        sb_store(&writer->numbers, hash, *count + 1) != SB_OK) {
        writer->failure = ENOMEM;
        return 0;
    }
    lay_out(writer->definitions.items + writer->definitions.count, type, body, size);
    writer->definitions.count += record_size(size);
    sb_write_record(writer, type, body, size);
    return ++*count;
}

uint32_t sb_write_text(sb_writer *writer, const char *text) {
    uint64_t hash = sb_mix_text(SB_RECORD_TEXT, text);
    uint32_t number = (uint32_t)sb_look_up(&writer->numbers, hash);
    if (number || !*text)
        return number;
    char bounded[SB_MAX_TEXT_LENGTH + 1];
    snprintf(bounded, sizeof bounded, "%s", text);
    return define(writer, SB_RECORD_TEXT, hash, bounded, strlen(bounded) + 1, &writer->text_count);
}

uint32_t sb_write_place(sb_writer *writer, sb_place_record place) {
    uint64_t hash = sb_mix(sb_mix(SB_RECORD_PLACE, place.module), (uint64_t)place.file << 32 | place.line);
    hash = sb_mix(hash, (uint64_t)place.inner_file << 32 | place.inner_line);
    uint32_t number = (uint32_t)sb_look_up(&writer->numbers, hash);
    return number ? number
                  : define(writer, SB_RECORD_PLACE, hash, &place, sizeof place, &writer->place_count);
}

void sb_write_fact(sb_writer *writer, const char *name, const char *value) {
    sb_fact_record fact = {.name = sb_write_text(writer, name)};
    fact.value = sb_write_text(writer, value);
    sb_write_record(writer, SB_RECORD_FACT, &fact, sizeof fact);
}

sb_status sb_close_writer(sb_writer *writer) {
    sb_flush(writer);
    if (holds_own_file(writer) && close(writer->descriptor) != 0 && !writer->failure)
        writer->failure = errno;
    sb_status status = failure_of(writer);
    free(writer->unwritten.items);
    free(writer->definitions.items);
    sb_free_table(&writer->numbers);
    *writer = (sb_writer){0};
    return status;
}
