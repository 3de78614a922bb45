/* Model files, written with no Python, for the tests and the fuzzer. */
#ifndef NNC_FILES_H
#define NNC_FILES_H

#include <stdbool.h>
#include <stddef.h>

enum { NETWORK, REGRESSION, BINARY, MULTICLASS, MULTILABEL, SAMPLES };

/* The description of a model for each task, with ' in place of each ". */
extern const char *const samples[SAMPLES];

typedef struct {
    char *bytes; /* for the caller to free */
    size_t size;
} model_file;

/* A file around a description in that spelling. The tensors fit it, unless they would be large. */
model_file file_for(const char *description);

/* Makes the checksum right. */
void seal(model_file file);

bool write_file(const char *path, const void *bytes, size_t size);

/* The samples, in each of the forms that fuzz.c takes. */
bool write_seeds(const char *folder);

#endif
