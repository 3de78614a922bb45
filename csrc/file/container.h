/* The safetensors file around a model: its tensors, its description, its version and its checksum.
 * docs/file-format.md specifies it. */
#ifndef NNC_CONTAINER_H
#define NNC_CONTAINER_H

#include <stdio.h>

#include "json.h"
#include "nnc.h"

/* Either a stream, or else bytes in memory. */
typedef struct {
    FILE *stream;
    const char *bytes;
    size_t size;
} nnc_origin;

typedef struct {
    nnc_json key;
    size_t element_size;
    size_t rank, shape[2];
    size_t start, end; /* in the data */
} nnc_tensor;

enum { NNC_MOST_TENSORS = 16 };

typedef struct {
    nnc_json description;
    size_t description_size;
    nnc_tensor tensors[NNC_MOST_TENSORS];
    size_t tensor_count;
    const char *data; /* aligned for any tensor */
    size_t data_size;
    char *header, *description_text, *data_copy;
} nnc_container;

/* Start it zeroed, and close it even if this fails. */
nnc_status nnc_container_open(nnc_container *file, nnc_origin origin);
void nnc_container_close(nnc_container *file);

/* The values of a matrix of finite numbers, with this type and width; or NULL. */
const void *nnc_container_matrix(const nnc_container *file, const char *name, nnc_type type,
                                 size_t columns, size_t *rows);

#endif
