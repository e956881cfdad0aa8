#include "worker/link.h"

#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/channel.h"
#include "common/log.h"
#include "worker/place.h"

#define FULL_RING_PAUSE_US 200

static channel to_daemon;
static pthread_mutex_t send_lock = PTHREAD_MUTEX_INITIALIZER, receive_lock = PTHREAD_MUTEX_INITIALIZER;

bool link_open(void) {
    return channel_inherit(&to_daemon);
}

json_t *link_failure(json_int_t ticket, const problem *error) {
    return json_pack("{s:s, s:I, s:o}", "type", "done", "ticket", ticket, "error", problem_to_json(error));
}

static void end_for_broken_ring(void) {
    log_line("worker", "error=\"a ring to or from the daemon is broken\"");
    _exit(EXIT_FAILURE); /* not exit: other slots are still running, and would see the libraries torn down */
}

static channel_status send_when_possible(const json_t *message) {
    channel_status status;
    pthread_mutex_lock(&send_lock);
    while ((status = channel_send(&to_daemon, message)) == CHANNEL_FULL)
        usleep(FULL_RING_PAUSE_US);
    pthread_mutex_unlock(&send_lock);
    return status;
}

void link_send(json_t *message) {
    channel_status status = send_when_possible(message);
    if (status == CHANNEL_TOO_LARGE) {
        place_discard(json_object_get(message, "blocks"));
        place_discard(json_object_get(message, "body"));
        problem error;
        problem_set(&error, PROBLEM_TOO_LARGE, "describing the job's inputs takes over 2 MiB; send fewer at a time");
        json_t *failure = link_failure(param_integer(message, "ticket"), &error);
        status = send_when_possible(failure);
        json_decref(failure);
    }
    json_decref(message);
    if (status != CHANNEL_OK)
        end_for_broken_ring();
}

int link_await(int timeout_ms) {
    const int woken = poll(&(struct pollfd){.fd = to_daemon.wake_self, .events = POLLIN}, 1, timeout_ms);
    if (woken > 0)
        channel_clear_wake(&to_daemon);
    return woken;
}

void link_receive(void (*take)(void *context, json_t *message), void *context) {
    channel_status status;
    pthread_mutex_lock(&receive_lock);
    for (json_t *message; (status = channel_receive(&to_daemon, &message)) == CHANNEL_OK;)
        take(context, message);
    pthread_mutex_unlock(&receive_lock);
    if (status != CHANNEL_EMPTY)
        end_for_broken_ring();
}
