#include "server/upload/references.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/json_text.h"
#include "common/log.h"
#include "common/params.h"
#include "common/text.h"
#include "server/jobs/data_roots.h"
#include "server/jobs/job.h"
#include "server/options.h"
#include "server/store/folder.h"

#define LONGEST_RENEWAL_SLACK_US 30000000

static const char *after_prefix(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

json_t *reference_parse(const char *input_name, const char *text, size_t size, problem *error) {
    char copy[PATH_MAX] = "";
    if (size < sizeof copy && text_is_printable(text, size))
        memcpy(copy, text, size);
    const char *path = after_prefix(copy, "file:"), *dataset = after_prefix(copy, "dataset:");
    const char *job_id = after_prefix(copy, "job:");
    if (path && path[0] == '/')
        return json_pack("{s:s}", "file", path);
    if (dataset)
        return json_pack("{s:s}", "dataset", dataset);
    if (job_id) {
        const size_t length = strcspn(job_id, "/");
        return json_pack("{s:s%, s:s*}", "job", job_id, length, "output", job_id[length] ? job_id + length + 1 : NULL);
    }
    problem_set(error, PROBLEM_BAD_PARAMETER,
                "%s must be a reference (dataset:ID, job:ID, job:ID/OUTPUT or file:/absolute/path); to upload a file, "
                "send it as the body or as a part with a file name, as curl -F %s=@FILE does",
                input_name, input_name);
    return NULL;
}

/* A new list of every input's sources. */
static json_t *all_sources(json_t *inputs) {
    json_t *all = json_array(), *sources;
    const char *name;
    json_object_foreach(inputs, name, sources) json_array_extend(all, sources);
    return all;
}

bool references_include(json_t *inputs, const char *member) {
    json_t *all = all_sources(inputs);
    bool found = false;
    for (size_t i = 0; !found && i < json_array_size(all); i++)
        found = param_has(json_array_get(all, i), member);
    json_decref(all);
    return found;
}

bool references_check_files(json_t *inputs, const identity *caller, problem *error) {
    json_t *all = all_sources(inputs);
    bool good = true;
    for (size_t i = 0; good && i < json_array_size(all); i++) {
        const char *path = param_text(json_array_get(all, i), "file");
        good = !path || data_roots_check(caller->user->name, path, error);
    }
    json_decref(all);
    return good;
}

static bool copy_file(const char *path, int to) {
    const int from = open(path, O_RDONLY | O_CLOEXEC);
    if (from < 0)
        return false;
    ssize_t sent;
    while ((sent = sendfile(to, from, NULL, (size_t)1 << 30)) > 0) {
    }
    const int number = errno;
    close(from);
    errno = number;
    return sent == 0;
}

/* A copy serves for a result in the database, and where the file system has no more links to give. */
static bool make_pin(const record *target, const char *path, bool *is_synced, problem *error) {
    const state_path original = folder_data_path(target);
    if (target->in_file && link(original.text, path) == 0) {
        *is_synced = target->durable;
        return true;
    }
    const int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    const size_t size = target->blocks ? (size_t)target->bytes : 0;
    const bool good =
        (fd >= 0 && (target->in_file ? copy_file(original.text, fd) : folder_write_all(fd, target->blocks, size))) ||
        problem_from_errno(error, errno, "keep the job's input");
    if (fd >= 0)
        close(fd);
    return good;
}

/* What the worker needs to read the target, but for where it is; or NULL. */
static json_t *describe_target(const record *target, const char *output, const user *reader, problem *refusal) {
    if (target->kind == RECORD_DATASET)
        return json_text_parse(target->request);
    if (!jobs_check_done(target, reader, refusal)) {
        if (target->state == JOB_FAILED)
            problem_set(refusal, PROBLEM_NOT_FINISHED, "job %s has no result, because it failed: %s", target->id,
                        refusal->detail);
        return NULL;
    }
    json_t *manifest = json_text_parse(target->manifest);
    if (!jobs_find_output(target, manifest, output, refusal)) {
        json_decref(manifest);
        return NULL;
    }
    return json_pack("{s:i, s:I, s:o, s:s*}", "offset", 0, "size", (json_int_t)target->bytes, "manifest", manifest,
                     "output", output);
}

/* With some slack, so that a dataset in constant use seldom costs a write. */
static bool renew(record *dataset, ledger_task *task, store *records) {
    const int64_t due = timestamp_now() + options.keep;
    if (dataset->expires >= due)
        return true;
    dataset->expires =
        due + (options.keep / 10 < LONGEST_RENEWAL_SLACK_US ? options.keep / 10 : LONGEST_RENEWAL_SLACK_US);
    return records->prolong(records, dataset->id, dataset->expires, &task->error);
}

static bool pin_source(json_t *source, const identity *caller, record *job_entry, ledger_task *task, store *records,
                       problem *refusal) {
    const record_kind kind = param_has(source, "dataset") ? RECORD_DATASET : RECORD_JOB;
    const char *noun = kind == RECORD_DATASET ? "dataset" : "job", *id = param_text(source, noun);
    record target = {0};
    if (!id)
        return true;
    if (id_is_valid(id, strlen(id)) && !records->get(records, id, &target, &task->error))
        return false;
    json_t *input = NULL;
    if (!target.id[0] || target.kind != kind || !identity_may_see(caller, &target))
        problem_set(refusal, PROBLEM_NOT_FOUND, "there is no %s '%.80s'; it may have expired or been deleted", noun,
                    id);
    else
        input = describe_target(&target, param_text(source, "output"), caller->user, refusal);
    bool good = true, is_synced = false;
    if (input && make_pin(&target, folder_input_path(job_entry->id, ++job_entry->pins).text, &is_synced, refusal)) {
        json_object_clear(source);
        json_object_update(source, input);
        json_object_set_new(source, "pin", json_integer(job_entry->pins));
        if (job_entry->durable && !is_synced)
            json_object_set_new(source, "unsynced", json_true());
        good = kind != RECORD_DATASET || renew(&target, task, records);
    }
    json_decref(input);
    record_clear(&target);
    return good;
}

bool references_pin(json_t *inputs, const identity *caller, record *job_entry, ledger_task *task, store *records,
                    problem *refusal) {
    json_t *all = all_sources(inputs);
    bool good = true;
    for (size_t i = 0; good && refusal->kind == PROBLEM_NONE && i < json_array_size(all); i++)
        good = pin_source(json_array_get(all, i), caller, job_entry, task, records, refusal);
    json_decref(all);
    return good;
}

bool references_sync(json_t *inputs, const record *job_entry, problem *error) {
    json_t *all = all_sources(inputs);
    bool good = true;
    for (size_t i = 0; good && i < json_array_size(all); i++) {
        json_t *source = json_array_get(all, i);
        if (json_object_del(source, "unsynced") == 0)
            good = folder_sync_file(folder_input_path(job_entry->id, (int)param_integer(source, "pin")).text, error);
    }
    json_decref(all);
    return good && folder_sync(FOLDER_INPUTS, error);
}
