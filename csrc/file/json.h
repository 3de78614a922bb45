/* Reads JSON in place. The text is checked once, whole; a value is then a pointer to its first
 * character. NULL is an absent value, which every function takes, so lookups can be chained. */
#ifndef NNC_JSON_H
#define NNC_JSON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef const char *nnc_json;

/* NULL unless the text, which has a NUL after its `size` bytes, is one well-formed object. */
nnc_json nnc_json_open(const char *text, size_t size);

static inline bool nnc_json_is_array(nnc_json value) { return value && *value == '['; }
static inline bool nnc_json_is_object(nnc_json value) { return value && *value == '{'; }
static inline bool nnc_json_is_string(nnc_json value) { return value && *value == '"'; }

/* These step through an array's items, or an object's keys and values in turn. */
nnc_json nnc_json_first(nnc_json container);
nnc_json nnc_json_next(nnc_json item);

/* 0 for anything but an array. */
size_t nnc_json_length(nnc_json array);

nnc_json nnc_json_member(nnc_json object, const char *key);

/* Whether it is this string, spelled without escapes. */
bool nnc_json_equals(nnc_json value, const char *text);

/* Which of some strings, with NULL after the last, it is; or -1. */
int nnc_json_choice(nnc_json value, const char *const *choices);

/* False unless it is a whole number from 0 up. One too large to hold becomes SIZE_MAX. */
bool nnc_json_size(nnc_json value, size_t *size);

/* How many bytes spell the value. */
size_t nnc_json_extent(nnc_json value);

/* Writes a string as UTF-8, or any other value as it is spelled, and then a NUL. Returns the
 * length, which is at most the extent. A NUL within the string becomes C0 80. */
size_t nnc_json_text(nnc_json value, char *to);

#endif
