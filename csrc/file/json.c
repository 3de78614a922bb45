#include "json.h"

#include <string.h>

enum { DEEPEST = 64 };

static const char ESCAPES[] = "\"\\/bfnrt", ESCAPED[] = "\"\\/\b\f\n\r\t";

static bool is_digit(char c) { return c >= '0' && c <= '9'; }

static const char *past_spaces(const char *at) {
    while (*at == ' ' || *at == '\t' || *at == '\n' || *at == '\r') at++;
    return at;
}

/* Of the four hexadecimal digits after \u; or -1. */
static int32_t code_unit(const char *at) {
    int32_t unit = 0;
    for (int i = 0; i < 4; i++) {
        const int letter = at[i] | 0x20;
        if (!is_digit(at[i]) && (letter < 'a' || letter > 'f')) return -1;
        unit = unit * 16 + (is_digit(at[i]) ? at[i] - '0' : letter - 'a' + 10);
    }
    return unit;
}

/* Each of these returns where the thing at `at` ends, or NULL if it is malformed. */

static const char *past_digits(const char *at) {
    if (!is_digit(*at)) return NULL;
    while (is_digit(*at)) at++;
    return at;
}

static const char *past_number(const char *at) {
    at += *at == '-';
    at = *at == '0' ? at + 1 : past_digits(at);
    if (at && *at == '.') at = past_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E')) at = past_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static const char *past_string(const char *at) {
    if (*at != '"') return NULL;
    for (at++; *at != '"'; at++) {
        if ((unsigned char)*at < ' ') return NULL;
        if (*at != '\\') continue;
        at++;
        if (*at == 'u' ? code_unit(at + 1) < 0 : !*at || !strchr(ESCAPES, *at)) return NULL;
    }
    return at + 1;
}

static const char *past_word(const char *at, const char *word) {
    return strncmp(at, word, strlen(word)) ? NULL : at + strlen(word);
}

static const char *past_value(const char *at, int depth);

static const char *past_container(const char *at, char closer, int depth) {
    if (depth > DEEPEST) return NULL;
    at = past_spaces(at + 1);
    if (*at == closer) return at + 1;
    for (;; at = past_spaces(at + 1)) {
        if (closer == '}') {
            if (!(at = past_string(at)) || *(at = past_spaces(at)) != ':') return NULL;
            at = past_spaces(at + 1);
        }
        if (!(at = past_value(at, depth))) return NULL;
        if (*(at = past_spaces(at)) != ',') return *at == closer ? at + 1 : NULL;
    }
}

static const char *past_value(const char *at, int depth) {
    switch (*at) {
    case '{': return past_container(at, '}', depth + 1);
    case '[': return past_container(at, ']', depth + 1);
    case '"': return past_string(at);
    case 't': return past_word(at, "true");
    case 'f': return past_word(at, "false");
    case 'n': return past_word(at, "null");
    default: return past_number(at);
    }
}

nnc_json nnc_json_open(const char *text, size_t size) {
    const char *start = past_spaces(text), *end = *start == '{' ? past_value(start, 0) : NULL;
    return end && past_spaces(end) == text + size ? start : NULL;
}

size_t nnc_json_extent(nnc_json value) {
    return value ? (size_t)(past_value(value, 0) - value) : 0;
}

nnc_json nnc_json_first(nnc_json container) {
    if (!nnc_json_is_array(container) && !nnc_json_is_object(container)) return NULL;
    const char *at = past_spaces(container + 1);
    return *at == ']' || *at == '}' ? NULL : at;
}

nnc_json nnc_json_next(nnc_json item) {
    if (!item) return NULL;
    const char *at = past_spaces(item + nnc_json_extent(item));
    return *at == ',' || *at == ':' ? past_spaces(at + 1) : NULL;
}

size_t nnc_json_length(nnc_json array) {
    size_t length = 0;
    if (!nnc_json_is_array(array)) return 0;
    for (nnc_json item = nnc_json_first(array); item; item = nnc_json_next(item)) length++;
    return length;
}

/* Of a repeated key the last counts, as it does in Python. */
nnc_json nnc_json_member(nnc_json object, const char *key) {
    nnc_json found = NULL;
    if (!nnc_json_is_object(object)) return NULL;
    for (nnc_json name = nnc_json_first(object), value; name; name = nnc_json_next(value)) {
        value = nnc_json_next(name);
        if (nnc_json_equals(name, key)) found = value;
    }
    return found;
}

bool nnc_json_equals(nnc_json value, const char *text) {
    const char *end = nnc_json_is_string(value) ? past_word(value + 1, text) : NULL;
    return end && *end == '"';
}

int nnc_json_choice(nnc_json value, const char *const *choices) {
    for (int i = 0; choices[i]; i++) {
        if (nnc_json_equals(value, choices[i])) return i;
    }
    return -1;
}

bool nnc_json_size(nnc_json value, size_t *size) {
    if (!value || !is_digit(*value) || past_digits(value) != past_number(value)) return false;
    for (*size = 0; is_digit(*value); value++) {
        const size_t digit = (size_t)(*value - '0');
        *size = *size > (SIZE_MAX - digit) / 10 ? SIZE_MAX : *size * 10 + digit;
    }
    return true;
}

static char *put_utf8(int32_t point, char *to) {
    const int more = point >= 0x10000 ? 3 : point >= 0x800 ? 2 : point >= 0x80 || point == 0;
    *to++ = (char)((more ? 0xFF80 >> more & 0xFF : 0) | point >> 6 * more);
    for (int i = more; i-- > 0;) *to++ = (char)(0x80 | (point >> 6 * i & 0x3F));
    return to;
}

static char *unescape(const char *at, char *to) {
    while (*at != '"') {
        if (*at != '\\') {
            *to++ = *at++;
        } else if (at[1] != 'u') {
            *to++ = ESCAPED[strchr(ESCAPES, at[1]) - ESCAPES];
            at += 2;
        } else {
            int32_t point = code_unit(at + 2);
            at += 6;
            const int32_t low = at[0] == '\\' && at[1] == 'u' ? code_unit(at + 2) : 0;
            if ((point & 0xFC00) == 0xD800 && (low & 0xFC00) == 0xDC00)
                point = 0x10000 + (point & 0x3FF) * 0x400 + (low & 0x3FF), at += 6;
            to = put_utf8(point, to);
        }
    }
    return to;
}

size_t nnc_json_text(nnc_json value, char *to) {
    size_t length = 0;
    if (nnc_json_is_string(value))
        length = (size_t)(unescape(value + 1, to) - to);
    else if (value)
        memcpy(to, value, length = nnc_json_extent(value));
    to[length] = '\0';
    return length;
}
