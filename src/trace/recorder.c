#include "trace/recorder.h"

#include <inttypes.h>
#include <stdlib.h>

#include "core/clock.h"
#include "trace/tensors.h"

static bool succeeds(sb_recorder *recorder, sb_status status) {
    if (status != SB_OK && !*recorder->failure)
        snprintf(recorder->failure, sizeof recorder->failure, "%s", sb_last_error());
    return status == SB_OK;
}

static bool is_recording(const sb_recorder *recorder) {
    return !recorder->has_ended && !recorder->is_paused && !*recorder->failure;
}

static sb_status begin_file(sb_recorder *recorder) {
    sb_status status = SB_INVALID;
    /* Roles are unique unless a script starts its streams anew. */
    for (int twin = 0; status == SB_INVALID; twin++) {
        char path[PATH_MAX + 64];
        snprintf(path, sizeof path, "%s/" SB_PROCESS_FILE_PREFIX "%016" PRIx64 "-%d" SB_TRACE_SUFFIX,
                 recorder->settings.folder, recorder->process.role, twin);
        status = sb_begin_file(&recorder->writer, path);
    }
    sb_write_record(&recorder->writer, SB_RECORD_PROCESS, &recorder->process, sizeof recorder->process);
    return status;
}

static bool can_write(sb_recorder *recorder) {
    if (is_recording(recorder) && !recorder->has_file)
        recorder->has_file = succeeds(recorder, begin_file(recorder));
    if (recorder->writer.failure)
        succeeds(recorder, sb_flush(&recorder->writer));
    return is_recording(recorder);
}

static void flush(sb_recorder *recorder) {
    if (recorder->has_file)
        succeeds(recorder, sb_flush(&recorder->writer));
}

static void free_draft(sb_draft *draft) {
    free(draft->values.items);
    free(draft);
}

static void free_first_waiting(sb_recorder *recorder) {
    sb_draft *first = recorder->first_waiting;
    recorder->first_waiting = first->next;
    free_draft(first);
}

void sb_begin_process(sb_recorder *recorder, uint64_t role, int rank) {
    while (recorder->first_waiting)
        free_first_waiting(recorder);
    sb_forget_gpu_digests(&recorder->gpu);
    sb_free_table(&recorder->noted);
    sb_leave_file(&recorder->writer);
    recorder->process = (sb_process_record){role, recorder->settings.level, rank};
    recorder->has_file = recorder->has_checkpoints = recorder->is_paused = recorder->has_ended = false;
    recorder->op_count = recorder->step_count = 0;
}

sb_draft *sb_new_draft(void) {
    return calloc(1, sizeof(sb_draft));
}

static uint32_t description_of(sb_recorder *recorder, const sb_tensor *tensor) {
    uint64_t key = sb_description_key(tensor);
    uint32_t number = (uint32_t)sb_look_up(&recorder->descriptions, key);
    if (!number) {
        char text[128];
        sb_describe_tensor(tensor, text, sizeof text);
        number = sb_write_text(&recorder->writer, text);
        succeeds(recorder, number ? sb_store(&recorder->descriptions, key, number) : SB_OK);
    }
    return number;
}

sb_draft_value *sb_add_value(sb_recorder *recorder, sb_draft *draft, const sb_tensor *tensor,
                             unsigned flags) {
    if (!succeeds(recorder, SB_RESERVE(draft->values, 1)))
        return NULL;
    sb_draft_value *value = &draft->values.items[draft->values.count++];
    *value = (sb_draft_value){.record.flags = (uint16_t)flags};
    if (!tensor)
        return value;
    int type = tensor->device.type;
    value->device = tensor->device.id;
    if (type == SB_DEVICE_CUDA && value->device >= 0 && value->device < SB_MAX_DEVICES)
        value->record.flags |= SB_VALUE_ON_GPU;
    else if (type != SB_DEVICE_CPU && type != SB_DEVICE_CUDA_HOST)
        value->record.flags |= SB_VALUE_UNREADABLE;
    if (!sb_plan_digest(tensor, &value->problem))
        value->record.flags |= SB_VALUE_UNREADABLE;
    if (recorder->settings.level == SB_LEVEL_OP)
        value->record.description = description_of(recorder, tensor);
    return value;
}

void sb_digest_value(sb_recorder *recorder, sb_draft_value *value, int threads, void *stream) {
    if (value->record.flags & SB_VALUE_UNREADABLE || !is_recording(recorder))
        return;
    value->record.flags |= SB_VALUE_DIGESTED;
    value->record.digest = value->problem.of_header;
    if (!value->problem.bytes)
        return;
    if (value->record.flags & SB_VALUE_ON_GPU)
        value->state = SB_QUEUED, value->stream = stream;
    else
        succeeds(recorder, sb_digest_on_cpu(&value->problem, threads, &value->record.digest));
}

/* One digest for them all, which is what keeps a step's record small. */
static sb_value_record fold(const sb_draft *draft) {
    sb_value_record folded = {.flags = SB_VALUE_DIGESTED};
    for (size_t i = 0; i < draft->values.count; i++) {
        sb_fold_digest(&folded.digest, draft->values.items[i].record.digest, draft->event.flags);
        folded.flags |= draft->values.items[i].record.flags & SB_VALUE_UNREADABLE;
    }
    return folded;
}

static void write_draft(sb_recorder *recorder, const sb_draft *draft) {
    bool folds = recorder->settings.level == SB_LEVEL_STEP || draft->values.count > SB_MAX_VALUES;
    size_t count = folds ? 1 : draft->values.count;
    size_t size = sizeof draft->event + count * sizeof(sb_value_record);
    if (!can_write(recorder) || !succeeds(recorder, SB_RESERVE(recorder->scratch, size)))
        return;
    memcpy(recorder->scratch.items, &draft->event, sizeof draft->event);
    sb_value_record *values = (sb_value_record *)(recorder->scratch.items + sizeof draft->event);
    for (size_t i = 0; i < count; i++)
        values[i] = folds ? fold(draft) : draft->values.items[i].record;
    sb_write_record(&recorder->writer, draft->type, recorder->scratch.items, size);
    /* `check` follows the file as it grows, and may stop the process at any time. A worker has no checkpoints
     * to wait for. */
    recorder->has_checkpoints |= draft->type == SB_RECORD_CHECKPOINT;
    if (draft->type == SB_RECORD_CHECKPOINT ? draft->event.flags >= SB_WEIGHTS : !recorder->has_checkpoints)
        flush(recorder);
}

static bool collect(sb_recorder *recorder, sb_draft *draft, bool waits) {
    for (size_t i = 0; i < draft->values.count && is_recording(recorder); i++) {
        sb_draft_value *value = &draft->values.items[i];
        if (value->state != SB_REQUESTED)
            continue;
        while (!sb_collect_digest(&recorder->gpu, value->device, value->slot, &value->record.digest))
            if (!waits || !succeeds(recorder, sb_wait_for_digests(value->device)))
                return false;
        value->state = SB_SETTLED;
    }
    return true;
}

static void write_waiting(sb_recorder *recorder, bool waits) {
    while (recorder->first_waiting && collect(recorder, recorder->first_waiting, waits)) {
        if (recorder->first_waiting->type)
            write_draft(recorder, recorder->first_waiting);
        free_first_waiting(recorder);
    }
}

static bool can_share_batch(const sb_draft_value *first, const sb_draft_value *other) {
    return other->state == SB_QUEUED && other->device == first->device && other->stream == first->stream &&
           (other == first ||
            (sb_digest_is_contiguous(&first->problem) && sb_digest_is_contiguous(&other->problem)));
}

static void launch_batch(sb_recorder *recorder, sb_draft_value *first, const sb_draft_value *end) {
    sb_digest_batch batch;
    sb_draft_value *members[SB_BATCH_SIZE];
    batch.count = 0;
    for (sb_draft_value *value = first; value < end && batch.count < SB_BATCH_SIZE; value++)
        if (can_share_batch(first, value)) {
            members[batch.count] = value;
            batch.tensors[batch.count++] = &value->problem;
        }
    const int count = batch.count;
    if (sb_free_slots(&recorder->gpu, first->device) < (size_t)count)
        write_waiting(recorder, true);
    sb_status status = sb_request_digests(&recorder->gpu, first->device, first->stream, &batch);
    succeeds(recorder, status == SB_UNSUPPORTED ? SB_OK : status);
    for (int i = 0; i < count; i++) {
        members[i]->state = status == SB_OK ? SB_REQUESTED : SB_SETTLED;
        if (status == SB_OK)
            members[i]->slot = batch.slot[i];
        else
            members[i]->record.flags ^= SB_VALUE_DIGESTED | SB_VALUE_UNREADABLE;
    }
}

void sb_launch_digests(sb_recorder *recorder, sb_draft *draft) {
    for (size_t i = 0; i < draft->values.count && is_recording(recorder); i++)
        if (draft->values.items[i].state == SB_QUEUED)
            launch_batch(recorder, &draft->values.items[i], draft->values.items + draft->values.count);
}

void sb_drop_draft(sb_recorder *recorder, sb_draft *draft) {
    /* Even a draft that is never written has to wait for its slots. */
    *(recorder->first_waiting ? &recorder->last_waiting->next : &recorder->first_waiting) = draft;
    recorder->last_waiting = draft;
    write_waiting(recorder, false);
}

void sb_commit(sb_recorder *recorder, sb_draft *draft, sb_record_type type) {
    sb_launch_digests(recorder, draft);
    for (size_t i = 0; i < draft->values.count; i++) {
        sb_draft_value *value = &draft->values.items[i];
        uint64_t distance = recorder->op_count + 1 - value->producer.op;
        if (value->producer.op && value->producer.op <= recorder->op_count && distance <= UINT32_MAX &&
            value->producer.value <= UINT16_MAX) {
            value->record.producer = (uint32_t)distance;
            value->record.produced = (uint16_t)value->producer.value;
        }
    }
    draft->type = type;
    draft->event.time = sb_nanoseconds(CLOCK_REALTIME); /* the one clock that several machines share */
    recorder->op_count += type == SB_RECORD_OP;
    recorder->step_count += type == SB_RECORD_CHECKPOINT && draft->event.flags == SB_WEIGHTS;
    sb_drop_draft(recorder, draft);
}

void sb_record_note(sb_recorder *recorder, sb_note_record note) {
    if (!(note.flags & SB_NOTE_HAS_VALUE)) {
        uint64_t site = sb_mix(note.place, (uint64_t)note.kind << 32 | note.subject);
        if (sb_look_up(&recorder->noted, site) == recorder->step_count + 1)
            return;
        succeeds(recorder, sb_store(&recorder->noted, site, recorder->step_count + 1));
    }
    if (!can_write(recorder))
        return;
    note.time = sb_nanoseconds(CLOCK_REALTIME);
    sb_write_record(&recorder->writer, SB_RECORD_NOTE, &note, sizeof note);
    flush(recorder); /* workers are often killed */
}

void sb_record_fact(sb_recorder *recorder, const char *name, const char *value) {
    if (can_write(recorder))
        sb_write_fact(&recorder->writer, name, value);
}

void sb_record_rank(sb_recorder *recorder, sb_rank_record rank) {
    if (!can_write(recorder))
        return;
    write_waiting(recorder, true);
    if (sb_lock_file(&recorder->writer))
        rank.flags |= SB_RANK_HOLDS_LOCK;
    sb_write_record(&recorder->writer, SB_RECORD_RANK, &rank, sizeof rank);
    flush(recorder);
}

void sb_settle(sb_recorder *recorder) {
    write_waiting(recorder, true);
    flush(recorder);
}

void sb_pause_recording(sb_recorder *recorder) {
    sb_settle(recorder);
    recorder->is_paused = true;
}

void sb_end_process(sb_recorder *recorder, sb_end_record end) {
    if (!recorder->is_paused)
        sb_settle(recorder);
    recorder->is_paused = false;
    if ((recorder->has_file || end.ending == SB_CRASHED) && can_write(recorder)) {
        sb_write_record(&recorder->writer, SB_RECORD_END, &end, sizeof end);
        flush(recorder);
    }
    recorder->has_ended = true;
    sb_leave_file(&recorder->writer);
}
