/* libmicrohttpd on the libuv loop. */
#ifndef SERVER_HTTP_HTTP_H
#define SERVER_HTTP_HTTP_H

#include "server/http/request.h"

/* Sets a new request's route and caller, or replies to it. */
typedef void http_router(http_request *request, const char *path);

/* Reads --tls-cert and --tls-key, as http_start does. */
bool http_load_certificate(problem *error);

/* Takes over the listening descriptor. */
bool http_start(int listener, http_router *router, problem *error);

/* Once a second. Among other things, it frees what half-sent requests hold once their clients have gone. */
void http_tick(void);

/* From now on every request that has not fully arrived gets a 503. */
void http_drain(void);

/* Requests that have arrived and whose replies are not yet sent in full; and those waiting for other work. */
int64_t http_unanswered(void);
int64_t http_suspended(void);

/* Nothing may be suspended. */
void http_stop(void);

#endif
