#include "common/json_text.h"

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define DEEPEST_PLAIN 32
#define EXACT_DIGITS 15

typedef struct {
    char *text;
    size_t size, capacity;
} text_out;

static inline void put(text_out *out, const char *bytes, size_t size) {
    if (out->size + size <= out->capacity)
        memcpy(out->text + out->size, bytes, size);
    out->size += size;
}

static bool is_plain(char letter) {
    return (unsigned char)letter >= ' ' && letter != '"' && letter != '\\';
}

static void put_string(text_out *out, const char *text, size_t size) {
    put(out, "\"", 1);
    size_t start = 0;
    for (size_t at = 0; at < size; at++) {
        if (is_plain(text[at]))
            continue;
        char escape[8];
        put(out, text + start, at - start);
        put(out, escape, (size_t)snprintf(escape, sizeof escape, text[at] < ' ' ? "\\u%04x" : "\\%c", text[at]));
        start = at + 1;
    }
    put(out, text + start, size - start);
    put(out, "\"", 1);
}

/* With a point before the last `decimals` digits. */
static void put_digits(text_out *out, uint64_t number, int decimals) {
    char text[24], *start = text + sizeof text;
    for (int place = 0; number || place <= decimals; place++, number /= 10) {
        if (place && place == decimals)
            *--start = '.';
        *--start = (char)('0' + number % 10);
    }
    put(out, start, (size_t)(text + sizeof text - start));
}

static void put_real(text_out *out, double number) {
    /* Timings and spacings are mostly whole thousandths, which need no search for the shortest digits. */
    if (!signbit(number) && number < 1e9 && round(number * 1000) / 1000 == number) {
        uint64_t scaled = (uint64_t)round(number * 1000);
        int decimals = 3;
        for (; decimals > 1 && scaled % 10 == 0; decimals--)
            scaled /= 10;
        put_digits(out, scaled, decimals);
        return;
    }
    char text[32];
    for (int digits = EXACT_DIGITS; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, number);
        if (strtod(text, NULL) == number)
            break;
    }
    put(out, text, strlen(text));
    put(out, ".0", strpbrk(text, ".e") ? 0 : 2);
}

static void put_value(text_out *out, json_t *value) {
    if (json_is_object(value)) {
        put(out, "{", 1);
        for (void *first = json_object_iter(value), *at = first; at; at = json_object_iter_next(value, at)) {
            put(out, ",", at != first);
            put_string(out, json_object_iter_key(at), strlen(json_object_iter_key(at)));
            put(out, ":", 1);
            put_value(out, json_object_iter_value(at));
        }
        put(out, "}", 1);
    } else if (json_is_array(value)) {
        put(out, "[", 1);
        for (size_t i = 0; i < json_array_size(value); i++) {
            put(out, ",", i > 0);
            put_value(out, json_array_get(value, i));
        }
        put(out, "]", 1);
    } else if (json_is_string(value)) {
        put_string(out, json_string_value(value), json_string_length(value));
    } else if (json_is_integer(value)) {
        const json_int_t number = json_integer_value(value);
        put(out, "-", number < 0);
        put_digits(out, number < 0 ? -(uint64_t)number : (uint64_t)number, 0);
    } else if (json_is_real(value)) {
        put_real(out, json_real_value(value));
    } else {
        const char *word = json_is_true(value) ? "true" : json_is_false(value) ? "false" : "null";
        put(out, word, strlen(word));
    }
}

size_t json_text_write(const json_t *value, char *text, size_t capacity) {
    text_out out = {text, 0, capacity};
    put_value(&out, (json_t *)value);
    return out.size;
}

/* The reader takes only plain text: no white space, escapes, exponents or long numbers. Anything else, right or wrong,
 * makes it give NULL, and goes to jansson. */
typedef struct {
    const char *at, *end;
} text_in;

static inline bool take(text_in *in, const char *word) {
    const size_t size = strlen(word);
    const bool found = (size_t)(in->end - in->at) >= size && memcmp(in->at, word, size) == 0;
    in->at += found ? size : 0;
    return found;
}

/* After the opening quote. */
static bool take_letters(text_in *in, size_t *size) {
    const char *start = in->at;
    while (in->at < in->end && is_plain(*in->at))
        in->at++;
    *size = (size_t)(in->at - start);
    return take(in, "\"");
}

static int take_digits(text_in *in, uint64_t *number) {
    int count = 0;
    for (; in->at < in->end && *in->at >= '0' && *in->at <= '9' && count <= EXACT_DIGITS; count++)
        *number = *number * 10 + (uint64_t)(*in->at++ - '0');
    return count;
}

/* Two doubles that are exact give a quotient that is rounded rightly. */
static json_t *take_number(text_in *in) {
    const bool negative = take(in, "-");
    const char *start = in->at;
    uint64_t number = 0;
    const int whole = take_digits(in, &number);
    const bool is_real = take(in, ".");
    const int decimals = is_real ? take_digits(in, &number) : 0;
    if (whole == 0 || (whole > 1 && *start == '0') || (is_real && !decimals) || whole + decimals > EXACT_DIGITS)
        return NULL;
    if (!is_real)
        return json_integer(negative ? -(json_int_t)number : (json_int_t)number);
    double scale = negative ? -1 : 1;
    for (int i = 0; i < decimals; i++)
        scale *= 10;
    return json_real((double)number / scale);
}

static json_t *take_value(text_in *in, int depth);

static bool take_member(text_in *in, json_t *object, int depth) {
    char key[128];
    size_t size;
    if (!take(in, "\"") || !take_letters(in, &size) || size >= sizeof key)
        return false;
    memcpy(key, in->at - 1 - size, size);
    key[size] = '\0';
    return take(in, ":") && json_object_set_new(object, key, take_value(in, depth)) == 0;
}

static json_t *take_items(text_in *in, json_t *container, int depth) {
    const bool is_object = json_is_object(container);
    for (bool first = true; !(is_object ? take(in, "}") : take(in, "]")); first = false) {
        if (depth > DEEPEST_PLAIN || !(first || take(in, ",")) ||
            !(is_object ? take_member(in, container, depth)
                        : json_array_append_new(container, take_value(in, depth)) == 0)) {
            json_decref(container);
            return NULL;
        }
    }
    return container;
}

static json_t *take_value(text_in *in, int depth) {
    size_t size;
    if (take(in, "\""))
        return take_letters(in, &size) ? json_stringn(in->at - 1 - size, size) : NULL;
    if (take(in, "{"))
        return take_items(in, json_object(), depth + 1);
    if (take(in, "["))
        return take_items(in, json_array(), depth + 1);
    return take(in, "true")    ? json_true()
           : take(in, "false") ? json_false()
           : take(in, "null")  ? json_null()
                               : take_number(in);
}

json_t *json_text_read(const char *text, size_t size) {
    text_in in = {text, text + size};
    json_t *value = take_value(&in, 0);
    if (in.at == in.end && (json_is_object(value) || json_is_array(value)))
        return value;
    json_decref(value);
    return json_loadb(text, size, 0, NULL);
}

json_t *json_text_parse(const char *text) {
    return text ? json_text_read(text, strlen(text)) : NULL;
}
