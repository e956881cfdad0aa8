#include "server/jobs/job.h"

#include <stdlib.h>
#include <string.h>

#include "common/json_text.h"
#include "common/log.h"
#include "server/jobs/workers.h"
#include "server/options.h"
#include "server/store/folder.h"
#include "server/store/ledger.h"

#define BUCKET_COUNT 65537
#define MOST_UNWRITTEN_BYTES ((int64_t)32 << 20)
#define BYTES_PER_UNWRITTEN_JOB 4096

typedef struct {
    ledger_task task;
    job *subject;
    record snapshot; /* of an unfinished job; an ended one no longer changes */
    const record *entry;
    bool has_input_files, may_add, applied;
} job_write;

static struct {
    job *buckets[BUCKET_COUNT];
    list all;
    list unstored;      /* live jobs without a row */
    list failed_writes; /* of ended jobs */
    int64_t unwritten_bytes;
    problem failure;
    void (*drained)(void);
} live;

job *jobs_from_record(record *entry) {
    job *made = heap_zeroed(sizeof *made);
    made->record = *entry;
    made->references = 1;
    made->owner = user_named(entry->user);
    *entry = (record){0};
    return made;
}

job *jobs_retain(job *held) {
    held->references++;
    return held;
}

void jobs_release(job *held) {
    if (!held || --held->references > 0)
        return;
    arena_give_back(workers_arena(), &held->upload);
    json_decref(held->request);
    json_decref(held->delivery);
    record_clear(&held->record);
    free(held);
}

/* The place in its bucket that points to the job, or the bucket's end. */
static job **place_of(const char *id) {
    job **place = &live.buckets[id_serial(id) % BUCKET_COUNT];
    while (*place && strcmp((*place)->record.id, id) != 0)
        place = &(*place)->next_in_bucket;
    return place;
}

void jobs_admit(job *added) {
    *place_of(added->record.id) = jobs_retain(added);
    list_append(&live.all, &added->live_link);
    added->owner->stored += added->record.bytes;
    if (!added->stored)
        list_append(&live.unstored, &added->unstored_link);
}

job *jobs_find_live(const char *id) {
    return *place_of(id);
}

job *jobs_next_live(const job *previous) {
    list_link *link = previous ? previous->live_link.next : live.all.first;
    return link ? OWNER_OF(link, job, live_link) : NULL;
}

job *jobs_for_record(record *entry) {
    job *found = jobs_find_live(entry->id);
    if (found && !found->claimed)
        return found->deleted ? NULL : jobs_retain(found);
    if (!record_has_ended(entry) && !options.database)
        return NULL;
    found = jobs_from_record(entry);
    found->remote = !record_has_ended(&found->record);
    return found;
}

static void unlist(job *leaving) {
    *place_of(leaving->record.id) = leaving->next_in_bucket;
    list_remove(&live.all, &leaving->live_link);
    jobs_release(leaving);
}

/* The state tells a worker's late answer that it is not wanted. */
void jobs_forget(job *claimed) {
    claimed->record.state = JOB_CANCELLED;
    unlist(claimed);
}

json_t *jobs_request(job *unfinished) {
    if (!unfinished->request)
        unfinished->request = json_text_parse(unfinished->record.request);
    return unfinished->request;
}

static int64_t weight_of(const job *ended) {
    const record *entry = &ended->record;
    return BYTES_PER_UNWRITTEN_JOB + (int64_t)strlen(entry->report) + (entry->blocks ? entry->bytes : 0);
}

static bool is_final(const job_write *write) {
    return write->entry != &write->snapshot;
}

static bool write_record(ledger_task *task, store *records) {
    job_write *write = OWNER_OF(task, job_write, task);
    write->applied = true;
    return records->sharing
               ? records->sharing->put_held(records, write->entry, write->may_add, &write->applied, &task->error)
               : records->put(records, write->entry, &task->error);
}

/* A job that the cluster has taken from this node needs its inputs still, and must not leave a result. */
static void remove_files(ledger_task *task) {
    const job_write *write = OWNER_OF(task, job_write, task);
    if (is_final(write) && write->has_input_files && (write->applied || !write->entry->durable))
        folder_remove_inputs(write->entry);
    if (is_final(write) && !write->applied)
        folder_remove_data(write->entry);
}

static void retire(job *ended) {
    const bool lagged = jobs_writer_lags();
    live.unwritten_bytes -= weight_of(ended);
    unlist(ended);
    if (lagged && !jobs_writer_lags())
        live.drained();
}

static void after_write(ledger_task *task) {
    job_write *write = OWNER_OF(task, job_write, task);
    write->subject->has_row |= !task->failed;
    if (task->failed && live.failure.kind == PROBLEM_NONE)
        log_line("store", "error=\"%s\"", task->error.detail);
    if (task->failed)
        live.failure = task->error;
    else
        live.failure.kind = PROBLEM_NONE;
    if (is_final(write) && task->failed && !write->subject->deleted) {
        list_append(&live.failed_writes, &task->link);
        return;
    }
    if (is_final(write) && !task->failed && !write->applied)
        log_line("discarded", "job=%s attempt=%d", write->entry->id, write->entry->attempts);
    if (is_final(write))
        retire(write->subject);
    jobs_release(write->subject);
    record_clear(&write->snapshot);
    free(write);
}

void jobs_save(job *subject) {
    if (!subject->stored)
        list_remove(&live.unstored, &subject->unstored_link);
    subject->stored = true;
    job_write *write = heap_zeroed(sizeof *write);
    write->task.work = write_record;
    write->task.committed = remove_files;
    write->task.done = after_write;
    write->task.writes = true;
    write->subject = jobs_retain(subject);
    write->has_input_files = subject->has_input_files;
    write->may_add = !subject->has_row;
    if (record_has_ended(&subject->record)) {
        write->entry = &subject->record;
        live.unwritten_bytes += weight_of(subject);
    } else {
        if (!subject->record.request)
            subject->record.request = heap_json_text(subject->request);
        write->snapshot = record_copy(&subject->record);
        write->entry = &write->snapshot;
    }
    const bool promised = subject->record.durable && record_has_ended(&subject->record);
    (promised ? ledger_submit : ledger_submit_lazily)(&write->task);
}

void jobs_retry_writes(void) {
    while (live.failed_writes.first) {
        ledger_task *task = OWNER_OF(list_shift(&live.failed_writes), ledger_task, link);
        if (OWNER_OF(task, job_write, task)->subject->deleted)
            after_write(task);
        else
            ledger_submit_lazily(task);
    }
}

void jobs_save_progress(job *unfinished) {
    if (unfinished->stored)
        jobs_save(unfinished);
}

void jobs_store_all(void) {
    while (live.unstored.first)
        jobs_save(OWNER_OF(live.unstored.first, job, unstored_link));
}

bool jobs_writer_lags(void) {
    return live.unwritten_bytes > MOST_UNWRITTEN_BYTES;
}

const problem *jobs_writer_failure(void) {
    return live.failure.kind == PROBLEM_NONE ? NULL : &live.failure;
}

void jobs_start(void (*drained)(void)) {
    live.drained = drained;
}
