/* Inputs named as dataset:ID, job:ID[/OUTPUT] or file:/PATH. */
#ifndef SERVER_UPLOAD_REFERENCES_H
#define SERVER_UPLOAD_REFERENCES_H

#include "server/jobs/users.h"
#include "server/store/ledger.h"

/* A new {file}, {dataset} or {job[, output]}; or NULL. `text` may hold any bytes. */
json_t *reference_parse(const char *input_name, const char *text, size_t size, problem *error);

/* Whether any of an upload's inputs has that member. */
bool references_include(json_t *inputs, const char *member);

/* Blocks. */
bool references_check_files(json_t *inputs, const identity *caller, problem *error);

/* Within a ledger task. Gives the job its own hard link to each dataset and result that it names, so that erasing
 * those later does not touch it, and turns each such input into a pin. Sets `refusal` if one cannot be used; false
 * means that the store failed. */
bool references_pin(json_t *inputs, const identity *caller, record *job_entry, ledger_task *task, store *records,
                    problem *refusal);

/* Makes a durable job's pins survive a power cut. It blocks, for as long as a large result takes to reach the disk. */
bool references_sync(json_t *inputs, const record *job_entry, problem *error);

#endif
