/* What jobs and datasets have in common: they are found, listed and erased alike. Each function replies itself when
 * the store fails or the caller has no such record. */
#ifndef SERVER_ROUTES_RECORDS_H
#define SERVER_ROUTES_RECORDS_H

#include "server/http/request.h"
#include "server/jobs/job.h"

/* Finds the record that the request's argument names. `found` may take what it owns. */
void records_fetch(http_request *request, record_kind kind, void (*found)(http_request *request, record *entry));

void records_refuse_missing(http_request *request, record_kind kind);

/* Replies with 204. `live` is the job if it is in memory, where it must have ended; otherwise NULL. */
void records_erase(http_request *request, record_kind kind, job *live);

typedef void record_describer(buffer *out, const record *entry, const user *reader);

/* Replies with one page, as `query` asks: `state`, `limit` and `after`. */
void records_list(http_request *request, record_kind kind, const json_t *query, record_describer *describe);

#endif
