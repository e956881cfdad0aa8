/* HTTP clients and a server that are quick enough not to be what a benchmark measures. Loopback only.
 *
 *     bench-load discard PORT                           answers every request after throwing its body away
 *     bench-load post PORT TARGET FILE CLIENTS SECONDS  posts FILE on kept-alive connections, and prints the figures */
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "program.h"

#define BUFFER_SIZE (256 << 10)
#define MOST_SAMPLES (1 << 22)

static void check(bool good, const char *what) {
    if (!good) {
        fprintf(stderr, "bench-load: cannot %s\n", what);
        _exit(EXIT_FAILURE);
    }
}

static struct sockaddr_in loopback(const char *port) {
    return (struct sockaddr_in){.sin_family = AF_INET,
                                .sin_port = htons((uint16_t)strtol(port, NULL, 10)),
                                .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
}

static void send_all(int connection, const char *bytes, size_t size) {
    for (ssize_t sent; size > 0; bytes += sent, size -= (size_t)sent) {
        sent = send(connection, bytes, size, MSG_NOSIGNAL);
        check(sent > 0, "send");
    }
}

/* Reads one message that has a Content-Length, and keeps the start of its first line. Gives the size of its body, or
 * -1 at the end of the stream. */
static long skip_message(int connection, char *buffer, char start[16]) {
    size_t filled = 0;
    const char *head_end = NULL;
    while (!head_end) {
        const ssize_t got = recv(connection, buffer + filled, BUFFER_SIZE - 1 - filled, 0);
        if (got <= 0)
            return -1;
        filled += (size_t)got;
        buffer[filled] = '\0';
        head_end = strstr(buffer, "\r\n\r\n");
    }
    snprintf(start, 16, "%.15s", buffer);
    const char *length = strcasestr(buffer, "content-length:");
    check(length != NULL, "find a Content-Length");
    const long size = strtol(length + strlen("content-length:"), NULL, 10);
    long left = size - (buffer + filled - head_end - 4);
    for (ssize_t got; left > 0; left -= got) {
        got = recv(connection, buffer, BUFFER_SIZE, 0);
        check(got > 0, "read a body");
    }
    return size;
}

static void discard(const char *port) {
    static char buffer[BUFFER_SIZE];
    static const char answer[] = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
    const struct sockaddr_in address = loopback(port);
    const int listener = socket(AF_INET, SOCK_STREAM, 0);
    check(bind(listener, (const struct sockaddr *)&address, sizeof address) == 0 && listen(listener, 1) == 0, "listen");
    puts("listening");
    fflush(stdout);
    for (int connection; (connection = accept(listener, NULL, NULL)) >= 0; close(connection))
        for (char start[16]; skip_message(connection, buffer, start) >= 0;)
            send_all(connection, answer, sizeof answer - 1);
}

static char *build_request(const char *target, const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    check(file && fseek(file, 0, SEEK_END) == 0, "open the file");
    const size_t body_size = (size_t)ftell(file), head_limit = strlen(target) + 128;
    char *request = malloc(head_limit + body_size);
    check(request != NULL, "hold the file");
    const size_t head_size = (size_t)snprintf(
        request, head_limit, "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %zu\r\n\r\n", target, body_size);
    rewind(file);
    check(fread(request + head_size, 1, body_size, file) == body_size, "read the file");
    fclose(file);
    *size = head_size + body_size;
    return request;
}

static void post(char **words) {
    static double times[MOST_SAMPLES];
    const struct sockaddr_in address = loopback(words[0]);
    size_t size, count = 0;
    long received = 0;
    char *request = build_request(words[1], words[2], &size);
    const double began = topo_clock_ms(), end = began + 1000 * strtod(words[4], NULL);
#pragma omp parallel num_threads((int)strtol(words[3], NULL, 10)) reduction(max : received)
    {
        char *buffer = malloc(BUFFER_SIZE), start[16];
        const int connection = socket(AF_INET, SOCK_STREAM, 0), on = 1;
        check(buffer && connect(connection, (const struct sockaddr *)&address, sizeof address) == 0, "connect");
        setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
        for (double sent; (sent = topo_clock_ms()) < end;) {
            send_all(connection, request, size);
            received = skip_message(connection, buffer, start);
            check(received >= 0 && strncmp(start, "HTTP/1.1 200", 12) == 0, "get a 200");
            times[__atomic_fetch_add(&count, 1, __ATOMIC_RELAXED) % MOST_SAMPLES] = topo_clock_ms() - sent;
        }
        close(connection);
        free(buffer);
    }
    const double seconds = (topo_clock_ms() - began) / 1000;
    const size_t kept = count < MOST_SAMPLES ? count : MOST_SAMPLES;
    qsort(times, kept, sizeof *times, compare_times);
    printf("{\"rate\": %.1f, \"median\": %f, \"p99\": %f, \"received\": %ld}\n", (double)count / seconds,
           times[kept / 2], times[kept * 99 / 100], received);
    free(request);
}

int main(int argc, char **argv) {
    if (argc == 3 && strcmp(argv[1], "discard") == 0)
        discard(argv[2]);
    else if (argc == 7 && strcmp(argv[1], "post") == 0)
        post(argv + 2);
    else
        check(false, "understand the arguments: discard PORT, or post PORT TARGET FILE CLIENTS SECONDS");
    return EXIT_SUCCESS;
}
