/* The worker's end of its channel, for use from any thread. A broken ring ends the process. */
#ifndef WORKER_LINK_H
#define WORKER_LINK_H

#include "common/problem.h"

/* From the descriptors that the worker was started with. */
bool link_open(void);

/* Takes the message. A `done` too long for the ring becomes a failure. */
void link_send(json_t *message);

/* A new `done` message. */
json_t *link_failure(json_int_t ticket, const problem *error);

/* As poll: positive if the daemon has sent something since the last call, and 0 after the timeout. For one thread. */
int link_await(int timeout_ms);

/* Gives each waiting message to `take`, in order. */
void link_receive(void (*take)(void *context, json_t *message), void *context);

#endif
