/* Jobs that this node knows only by their rows: waiting for them, and cancelling them. */
#include "server/cluster/watch.h"

#include <stdlib.h>

#include "common/json_text.h"
#include "server/cluster/cluster.h"
#include "server/store/folder.h"
#include "server/store/ledger.h"

typedef struct {
    ledger_task task;
    record ended;
    bool applied;
    void (*finished)(void *context, const problem *failure);
    void *context;
} remote_cancel;

static list watched, asked;

void cluster_watch(job *remote) {
    list_append(&watched, &jobs_retain(remote)->queue_link);
    cluster_poll();
}

bool watch_is_needed(void) {
    return watched.first || asked.first;
}

void watch_list_ids(buffer *ids) {
    asked = watched;
    watched = (list){0};
    for (list_link *link = asked.first; link; link = link->next)
        buffer_format(ids, "%s%s", ids->size ? "," : "", OWNER_OF(link, job, queue_link)->record.id);
}

/* A row that is gone was deleted, which cancels the job. */
static void refresh(job *remote, const record *fresh) {
    if (fresh) {
        record_clear(&remote->record);
        remote->record = record_copy(fresh);
    } else {
        remote->record.state = JOB_CANCELLED;
    }
    if (record_has_ended(&remote->record))
        jobs_tell_watchers(remote, NULL);
}

void watch_conclude(const record_list *seen) {
    json_t *places = json_object();
    for (size_t i = 0; seen && i < seen->count; i++)
        json_object_set_new(places, seen->items[i].id, json_integer((json_int_t)i));
    while (asked.first) {
        job *remote = OWNER_OF(list_shift(&asked), job, queue_link);
        const json_t *place = json_object_get(places, remote->record.id);
        if (seen)
            refresh(remote, place ? &seen->items[json_integer_value(place)] : NULL);
        if (remote->watchers.first)
            list_append(&watched, &remote->queue_link);
        else
            jobs_release(remote);
    }
    json_decref(places);
}

static bool write_cancel(ledger_task *task, store *records) {
    remote_cancel *cancel = OWNER_OF(task, remote_cancel, task);
    return records->sharing->end_unfinished(records, &cancel->ended, &cancel->applied, &task->error);
}

static void remove_inputs(ledger_task *task) {
    const remote_cancel *cancel = OWNER_OF(task, remote_cancel, task);
    if (cancel->applied)
        folder_remove_inputs(&cancel->ended);
}

static void after_cancel(ledger_task *task) {
    remote_cancel *cancel = OWNER_OF(task, remote_cancel, task);
    if (cancel->applied && !task->failed) {
        json_t *report = json_text_parse(cancel->ended.report);
        jobs_announce(&cancel->ended, report);
        json_decref(report);
    }
    cancel->finished(cancel->context, task->failed ? &task->error : NULL);
    record_clear(&cancel->ended);
    free(cancel);
    cluster_poll();
}

void cluster_cancel(job *remote, void (*finished)(void *context, const problem *failure), void *context) {
    remote_cancel model = {{.work = write_cancel, .committed = remove_inputs, .done = after_cancel, .writes = true},
                           record_copy(&remote->record),
                           .finished = finished,
                           .context = context};
    json_t *report = jobs_failure_report(remote, &(problem){.kind = PROBLEM_CANCELLED});
    jobs_close_record(&model.ended, JOB_CANCELLED, report, 0);
    json_decref(report);
    ledger_submit(&((remote_cancel *)heap_copy(&model, sizeof model))->task);
}
