/* What is known of a table's columns and labels. Also valid C++. */
#ifndef NNC_COLUMN_H
#define NNC_COLUMN_H

typedef struct {
    const char *text;
    size_t index;
} nnc_spelling;

/* Names, and every known way to spell them. A NUL within a name is the bytes C0 80. */
typedef struct {
    const char *const *names;
    size_t count;
    const nnc_spelling *spellings; /* in the order of strcmp */
    size_t spelling_count;
} nnc_vocabulary;

/* How the training table wrote numbers or dates, if that mattered. */
typedef enum {
    NNC_NO_NOTATION,
    NNC_DECIMAL_POINT,
    NNC_DECIMAL_COMMA,
    NNC_DAY_FIRST,
    NNC_MONTH_FIRST
} nnc_notation;

typedef struct {
    nnc_kind kind;
    nnc_notation notation;
    nnc_vocabulary categories;
} nnc_column;

#endif
