// A shim over std::from_chars, which unlike strtod needs no NUL, and is several times as fast.
#include "worker/formats/decimal.h"

#include <charconv>
#include <cstdlib>
#include <cstring>

const char *decimal_parse(const char *begin, const char *end, double *number) {
    const std::from_chars_result parsed = std::from_chars(begin, end, *number);
    if (parsed.ec != std::errc::result_out_of_range)
        return parsed.ptr;
    char text[LONGEST_DECIMAL + 1] = "";
    if (parsed.ptr - begin > LONGEST_DECIMAL)
        return begin;
    memcpy(text, begin, static_cast<size_t>(parsed.ptr - begin));
    *number = strtod(text, nullptr); // It tells too large from too small, which from_chars does not.
    return parsed.ptr;
}
