/* POST /v1/{op}. A plain synchronous job goes straight to the queue. Others pass first through the thread pool, if they
 * have a file to store or to check, and through the ledger, if they are durable or name something stored. One
 * that is both goes round twice: its pins are made on the ledger, and synced on the pool so that nobody else waits. */
#include <stdlib.h>
#include <string.h>

#include "common/log.h"
#include "common/params.h"
#include "common/text.h"
#include "server/cluster/cluster.h"
#include "server/http/headers.h"
#include "server/jobs/scheduler.h"
#include "server/jobs/write_behind.h"
#include "server/options.h"
#include "server/routes/deliver.h"
#include "server/routes/routes.h"
#include "server/upload/references.h"
#include "server/upload/upload.h"

#define LONGEST_KEY 255

typedef struct {
    http_request *request;
    upload body;
    bool asynchronous;
    bool durable; /* so is a job with a key, since a repeat of it may ask for a 202 */
    bool pins_are_synced;
    const char *key;
    json_t *delivery;
    job *made;      /* no other code sees it until it is admitted */
    record earlier; /* the job that already has the key */
    problem refusal;
    uv_work_t file_work;
    ledger_task task;
} submission;

static void release(void *context) {
    submission *sent = context;
    upload_close(&sent->body);
    json_decref(sent->delivery);
    jobs_release(sent->made);
    record_clear(&sent->earlier);
    free(sent);
}

static bool is_refused(const submission *sent) {
    return sent->refusal.kind != PROBLEM_NONE;
}

static bool check_key(const char *key, problem *error) {
    return !key || (key[0] && strlen(key) <= LONGEST_KEY && text_is_printable(key, strlen(key))) ||
           problem_set(error, PROBLEM_BAD_REQUEST, "an Idempotency-Key is 1 to %d bytes of plain text", LONGEST_KEY);
}

/* Only a durable job's upload is kept, so only that counts as storage. */
static bool check_limits(const submission *sent, int64_t upload_size, problem *error) {
    const user *owner = sent->request->caller.user;
    if (write_behind_lags() && write_behind_failure()) {
        *error = *write_behind_failure();
        return false;
    }
    return user_may_queue(owner, error) && user_may_store(owner, sent->durable ? upload_size : 0, error);
}

/* A repeated request gets its job back whatever the limits, so one with a key is judged only later. */
void route_submit_begin(http_request *request) {
    submission *sent = heap_zeroed(sizeof *sent);
    request->context = sent;
    request->release = release;
    sent->request = request;
    sent->asynchronous = header_lists(request_header(request, "Prefer"), "respond-async");
    sent->key = request_header(request, "Idempotency-Key");
    sent->durable = sent->asynchronous || sent->key;
    const upload_needs needs = {.to_file = sent->durable, .hashed = sent->key != NULL};
    problem error;
    if (!upload_open(&sent->body, request, op_find(request->argument), needs, &error) ||
        !check_key(sent->key, &error) || (!sent->key && !check_limits(sent, request->declared_size, &error))) {
        spool_close(&sent->body.bytes);
        reply_problem(request, &error);
    }
}

void route_submit_receive(http_request *request, const char *bytes, size_t size) {
    upload_receive(&((submission *)request->context)->body, bytes, size);
}

static void answer(submission *sent, job *subject) {
    if (!sent->asynchronous) {
        waits_add_result(sent->request, subject, sent->delivery, subject == sent->made && !subject->remote);
        return;
    }
    char location[ID_SIZE + 16];
    snprintf(location, sizeof location, "/v1/jobs/%s", subject->record.id);
    deliver_description(sent->request, 202, subject);
    reply_add_header(sent->request, "Location", location);
    reply_add_header(sent->request, "Preference-Applied", "respond-async");
}

static void answer_with_earlier(submission *sent) {
    if (strcmp(sent->earlier.digest, sent->made->record.digest) != 0) {
        reply_refusal(sent->request, PROBLEM_KEY_REUSED,
                      "the idempotency key belongs to job %s, whose operation, parameters or inputs differ; use a new "
                      "key for a new request",
                      sent->earlier.id);
        return;
    }
    job *earlier = jobs_for_record(&sent->earlier);
    if (earlier)
        answer(sent, earlier);
    else
        reply_refusal(sent->request, PROBLEM_UNAVAILABLE, "the key's job is being deleted; send the request again");
    jobs_release(earlier);
}

static void conclude(submission *sent) {
    job *made = sent->made;
    made->owner->arriving--;
    made->owner->stored -= made->record.bytes;
    made->has_input_files |= made->record.pins > 0;
    if (sent->earlier.id[0] || is_refused(sent)) {
        const bool may_be_stored = options.database && made->stored; /* its commit went unanswered */
        for (int number = 0; made->has_input_files && !may_be_stored && number <= made->record.pins; number++)
            folder_discard(folder_input_path(made->record.id, number).text);
        if (sent->earlier.id[0])
            answer_with_earlier(sent);
        else
            reply_problem(sent->request, &sent->refusal);
        return;
    }
    made->has_row = made->stored;
    if (made->record.durable && options.database) {
        made->owner->stored += made->record.bytes;
        made->owner->waiting_in_cluster++;
        made->remote = true;
        answer(sent, made);
        cluster_offer_work();
        return;
    }
    if (made->record.durable) { /* a long queue holds text, which is a tenth of the size */
        json_decref(made->request);
        made->request = NULL;
    }
    jobs_admit(made);
    scheduler_add(made, false);
    answer(sent, made);
    scheduler_dispatch();
}

static bool awaits_sync(const submission *sent) {
    return sent->durable && sent->made->record.pins > 0 && !sent->pins_are_synced && !is_refused(sent);
}

static void sync_pins(uv_work_t *work) {
    submission *sent = OWNER_OF(work, submission, file_work);
    sent->pins_are_synced = references_sync(sent->body.inputs, &sent->made->record, &sent->refusal);
}

static bool write_job(ledger_task *task, store *records) {
    submission *sent = OWNER_OF(task, submission, task);
    record *entry = &sent->made->record;
    if (entry->key && !records->get_by_key(records, entry->user, entry->key, &sent->earlier, &task->error))
        return false;
    task->writes = sent->earlier.id[0]; /* what it found may be uncommitted, and fail with the transaction */
    if (sent->earlier.id[0] || is_refused(sent))
        return true;
    if (!references_pin(sent->body.inputs, &sent->request->caller, entry, task, records, &sent->refusal))
        return false;
    task->writes = awaits_sync(sent); /* it may have renewed a dataset, which the second pass will not */
    if (is_refused(sent) || !entry->durable || awaits_sync(sent))
        return true;
    task->writes = sent->made->stored = true;
    entry->request = heap_json_text(sent->made->request);
    return records->put(records, entry, &task->error);
}

static void after_files(uv_work_t *work, int status);

static void after_write(ledger_task *task) {
    submission *sent = OWNER_OF(task, submission, task);
    if (task->failed) {
        record_clear(&sent->earlier);
        sent->refusal = task->error;
    }
    if (awaits_sync(sent))
        uv_queue_work(uv_default_loop(), &sent->file_work, sync_pins, after_files);
    else
        conclude(sent);
}

static void consult_store(submission *sent) {
    json_t *inputs = sent->body.inputs;
    const bool needed = sent->durable || references_include(inputs, "dataset") || references_include(inputs, "job");
    if (sent->key || (needed && !is_refused(sent))) {
        sent->task.work = write_job;
        sent->task.done = after_write;
        ledger_submit(&sent->task);
    } else {
        conclude(sent);
    }
}

static void prepare_files(uv_work_t *work) {
    submission *sent = OWNER_OF(work, submission, file_work);
    const record *entry = &sent->made->record;
    if (references_check_files(sent->body.inputs, &sent->request->caller, &sent->refusal) &&
        sent->made->has_input_files &&
        spool_keep(&sent->body.bytes, folder_input_path(entry->id, 0).text, entry->durable, &sent->refusal) &&
        entry->durable)
        folder_sync(FOLDER_INPUTS, &sent->refusal);
}

static void after_files(uv_work_t *work, int status) {
    (void)status;
    consult_store(OWNER_OF(work, submission, file_work));
}

/* The same for the same work, however its parameters were spelt or ordered, and whatever the multipart boundary. */
static char *fingerprint(submission *sent) {
    json_t *summary = json_pack("[s, O, O]", sent->body.op->name, sent->body.given, sent->body.inputs);
    char *text = json_dumps(summary, JSON_COMPACT | JSON_SORT_KEYS), digest[DIGEST_TEXT_SIZE];
    upload_digest(&sent->body, text ? text : "", digest);
    free(text);
    json_decref(summary);
    return heap_copy_text(digest);
}

static job *make_job(submission *sent, json_t *params) {
    spool *bytes = &sent->body.bytes;
    record entry = {
        .kind = RECORD_JOB,
        .durable = sent->durable,
        .priority = param_is(params, "priority", "high")  ? 0
                    : param_is(params, "priority", "low") ? 2
                                                          : 1,
        .created = timestamp_now(),
        .bytes = sent->durable ? bytes->size : 0,
        .key = heap_copy_text(sent->key),
        .digest = sent->key ? fingerprint(sent) : NULL,
    };
    id_make(entry.id);
    memcpy(entry.user, sent->request->caller.user->name, sizeof entry.user);
    snprintf(entry.op, sizeof entry.op, "%s", sent->body.op->name);
    job *made = jobs_from_record(&entry);
    made->request = json_pack("{s:o, s:O}", "params", params, "inputs", sent->body.inputs);
    if (!sent->durable)
        spool_prefer_arena(bytes);
    made->has_input_files = spool_needs_file(bytes);
    made->upload = bytes->window;
    bytes->window = (arena_window){0};
    return made;
}

static bool check_output(const op_spec *op, const json_t *delivery, const json_t *params, problem *error) {
    const char *name = param_text(delivery, "output");
    if (!name)
        return true;
    if (!op_find_output(op, name))
        return problem_set(error, PROBLEM_BAD_PARAMETER,
                           "output cannot be '%.60s': %s has no such output; /v1/openapi.json lists them", name,
                           op->name);
    const json_t *kept = json_object_get(params, "outputs");
    for (size_t i = 0; i < json_array_size(kept); i++)
        if (strcmp(json_string_value(json_array_get(kept, i)), name) == 0)
            return true;
    return !kept ||
           problem_set(error, PROBLEM_BAD_PARAMETER, "output=%s contradicts outputs, which leaves it out", name);
}

/* New parameters, or NULL. */
static json_t *read_request(submission *sent, problem *error) {
    upload *body = &sent->body;
    if (!upload_finish(body, error))
        return NULL;
    sent->delivery = params_take_delivery(body->given);
    json_t *params = params_complete(body->op, body->given, error);
    if (params && delivery_complete(sent->delivery, sent->request, body->op, error) &&
        check_output(body->op, sent->delivery, params, error))
        return params;
    json_decref(params);
    return NULL;
}

void route_submit(http_request *request) {
    submission *sent = request->context;
    json_t *params = read_request(sent, &sent->refusal);
    if (!params) {
        reply_problem(request, &sent->refusal);
        return;
    }
    check_limits(sent, sent->body.bytes.size, &sent->refusal);
    sent->made = make_job(sent, params);
    sent->made->owner->arriving++; /* until it is admitted, requests beside it must count it too */
    sent->made->owner->stored += sent->made->record.bytes;
    if (!is_refused(sent) && (sent->made->has_input_files || references_include(sent->body.inputs, "file")))
        uv_queue_work(uv_default_loop(), &sent->file_work, prepare_files, after_files);
    else
        consult_store(sent);
}
