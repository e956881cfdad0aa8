#include "client/cli/http.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/progress.h"
#include "common/params.h"

#define MOST_RETRIES 8
#define LONGEST_PAUSE_S 60

typedef struct {
    connection *link;
    const http_call *call;
    bool has_delivered;
    int write_error;
    char refusal[4096];
    size_t refusal_size;
} exchange;

connection connection_open(server_address server, bool shows_progress) {
    return (connection){.server = server, .curl = or_exit(curl_easy_init()), .shows_progress = shows_progress};
}

void connection_close(connection *link) {
    curl_easy_cleanup(link->curl);
}

static long response_status(CURL *curl) {
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static size_t receive(char *bytes, size_t one, size_t size, void *context) {
    exchange *state = context;
    if (response_status(state->link->curl) / 100 != 2) {
        const size_t room = sizeof state->refusal - state->refusal_size, kept = size < room ? size : room;
        memcpy(state->refusal + state->refusal_size, bytes, kept);
        state->refusal_size += kept;
    } else if (state->call->body) {
        state->has_delivered = true;
        if (fwrite(bytes, one, size, state->call->body) != size) {
            state->write_error = errno;
            return 0;
        }
    }
    return size;
}

static int watch(void *context, curl_off_t to_receive, curl_off_t received, curl_off_t to_send, curl_off_t sent) {
    const exchange *state = context;
    if (state->link->shows_progress && sent < to_send)
        progress_show("uploading", (double)sent / (double)to_send);
    else if (state->link->shows_progress && received < to_receive && !isatty(STDOUT_FILENO))
        progress_show("downloading", (double)received / (double)to_receive);
    /* A job that is wholly sent may exist: its id is awaited, so that it can be cancelled. */
    const bool awaits_id = state->call->idempotency_key && to_send > 0 && sent == to_send;
    return interrupted() && !awaits_id && !state->call->despite_interrupt;
}

static struct curl_slist *add_header(struct curl_slist *headers, const char *start, const char *value) {
    char *header = text_of("%s%s", start, value);
    headers = or_exit(curl_slist_append(headers, header));
    free(header);
    return headers;
}

static void aim(CURL *curl, const char *server, const char *target) {
    if (strncmp(server, "unix:", strlen("unix:")) == 0) {
        curl_easy_setopt(curl, CURLOPT_UNIX_SOCKET_PATH, server + strlen("unix:"));
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
        server = "http://localhost";
    }
    const size_t length = strlen(server);
    char *url = text_of("%.*s%s", (int)length - (length && server[length - 1] == '/'), server, target);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    free(url);
    if (!getenv("no_proxy") && !getenv("NO_PROXY"))
        curl_easy_setopt(curl, CURLOPT_NOPROXY, "localhost,127.0.0.1,::1");
    if (getenv("CURL_CA_BUNDLE"))
        curl_easy_setopt(curl, CURLOPT_CAINFO, getenv("CURL_CA_BUNDLE"));
}

/* Gives the headers, which must outlive the transfer. */
static struct curl_slist *prepare(exchange *state) {
    CURL *curl = state->link->curl;
    const http_call *call = state->call;
    struct curl_slist *headers = NULL;
    if (state->link->server.token)
        headers = add_header(headers, "Authorization: Bearer ", state->link->server.token);
    if (call->idempotency_key)
        headers =
            add_header(add_header(headers, "Prefer: ", "respond-async"), "Idempotency-Key: ", call->idempotency_key);
    curl_easy_reset(curl);
    aim(curl, state->link->server.url, call->target);
    if (call->form)
        curl_easy_setopt(curl, CURLOPT_MIMEPOST, call->form);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, call->method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 20L);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, 1L << 20);
    curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, 1L << 19);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, state);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, watch);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, state);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    return headers;
}

bool fail_with_problem(failure *why, long status, const json_t *problem) {
    if (param_text(problem, "detail"))
        fail(why, status == 400 ? EXIT_WRONG_USAGE : EXIT_JOB_FAILED, "%s", param_text(problem, "detail"));
    else
        fail(why, EXIT_NO_SERVER, "the answer is HTTP %ld, and not from topod; check --url or TOPOD_URL", status);
    why->http_status = status;
    return false;
}

static bool explain(const exchange *state, CURLcode code, failure *why) {
    if (interrupted())
        return fail(why, EXIT_INTERRUPTED, "interrupted");
    if (state->write_error)
        return fail(why, EXIT_JOB_FAILED, "cannot write the result: %s", strerror(state->write_error));
    if (code == CURLE_READ_ERROR || code == CURLE_ABORTED_BY_CALLBACK)
        return fail(why, EXIT_WRONG_USAGE, "an input file could not be read to its end, or shrank while it was sent");
    if (code != CURLE_OK)
        return fail(why, EXIT_NO_SERVER, "no answer from %s: %s; start topod, or use --url or --local",
                    state->link->server.url, curl_easy_strerror(code));
    json_t *problem = json_loadb(state->refusal, state->refusal_size, 0, NULL);
    fail_with_problem(why, response_status(state->link->curl), problem);
    json_decref(problem);
    return false;
}

/* How long to wait before trying again; negative to give up. A full queue is waited for without end, since it drains.
 */
static double pause_before_retry(const exchange *state, CURLcode code, int *retries) {
    const long status = code == CURLE_OK ? response_status(state->link->curl) : 0;
    const bool lost = code == CURLE_GOT_NOTHING || code == CURLE_SEND_ERROR || code == CURLE_RECV_ERROR ||
                      code == CURLE_PARTIAL_FILE || (code == CURLE_COULDNT_CONNECT && state->link->has_been_reached);
    if (interrupted() || state->call->once || state->has_delivered ||
        !(lost || status == 429 || status == 502 || status == 503) || (status != 429 && ++*retries > MOST_RETRIES))
        return -1;
    curl_off_t asked = 0;
    curl_easy_getinfo(state->link->curl, CURLINFO_RETRY_AFTER, &asked);
    return asked > LONGEST_PAUSE_S ? LONGEST_PAUSE_S : asked > 0 ? (double)asked : 0.1 * (1 << *retries);
}

bool http_perform(connection *link, const http_call *call, failure *why) {
    exchange state = {.link = link, .call = call};
    /* Prepared once: libcurl rewinds a form for another try only while it stays attached. */
    struct curl_slist *headers = prepare(&state);
    CURLcode code = CURLE_OK;
    double pause = 0;
    int retries = 0;
    while (pause >= 0) {
        for (int tenth = 0; tenth < 10 * pause && !interrupted(); tenth++)
            usleep(100000);
        state.refusal_size = 0;
        code = curl_easy_perform(link->curl);
        link->has_been_reached |= code == CURLE_OK || code == CURLE_GOT_NOTHING || code == CURLE_RECV_ERROR;
        pause = pause_before_retry(&state, code, &retries);
    }
    const bool good = (code == CURLE_OK && response_status(link->curl) / 100 == 2) || explain(&state, code, why);
    curl_easy_setopt(link->curl, CURLOPT_MIMEPOST, NULL);
    curl_slist_free_all(headers);
    return good;
}

char *http_text(connection *link, http_call call, failure *why) {
    char *text;
    size_t size;
    call.body = or_exit(open_memstream(&text, &size));
    const bool good = http_perform(link, &call, why);
    fclose(call.body);
    if (!good)
        free(text);
    return good ? text : NULL;
}

json_t *answer_as_json(char *text, failure *why) {
    json_t *document = text ? json_loads(text, 0, NULL) : NULL;
    if (text && !document)
        fail_with_problem(why, 200, NULL);
    free(text);
    return document;
}

json_t *http_json(connection *link, http_call call, failure *why) {
    return answer_as_json(http_text(link, call, why), why);
}

const char *http_header(connection *link, const char *name) {
    struct curl_header *header;
    return curl_easy_header(link->curl, name, 0, CURLH_HEADER, -1, &header) == CURLHE_OK ? header->value : NULL;
}
