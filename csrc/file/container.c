#include "container.h"

#include <string.h>

#include "../model.h"
#include "crc32.h"

enum { VERSION = 1, LENGTH_BYTES = 8, CHECKSUM_BYTES = 4, LONGEST_HEADER = 100000000 };

static nnc_status read_into(nnc_origin *origin, void *to, size_t size) {
    if (origin->stream) {
        if (fread(to, 1, size, origin->stream) == size) return NNC_OK;
        return ferror(origin->stream) ? NNC_CANNOT_READ : NNC_BAD_FILE;
    }
    if (size > origin->size) return NNC_BAD_FILE;
    memcpy(to, origin->bytes, size);
    origin->bytes += size, origin->size -= size;
    return NNC_OK;
}

/* Into new memory, with a NUL after it. */
static nnc_status read_copy(nnc_origin *origin, size_t size, char **copy) {
    if (!origin->stream && size > origin->size) return NNC_BAD_FILE;
    if (!(*copy = nnc_allocate(size + 1, false))) return NNC_OUT_OF_MEMORY;
    (*copy)[size] = '\0';
    return read_into(origin, *copy, size);
}

static uint64_t little_endian(const char *bytes, size_t size) {
    uint64_t value = 0;
    while (size-- > 0) value = value << 8 | (unsigned char)bytes[size];
    return value;
}

static nnc_status read_description(nnc_container *file, nnc_json header) {
    nnc_json text = nnc_json_member(nnc_json_member(header, "__metadata__"), "nnc");
    if (!nnc_json_is_string(text)) return NNC_BAD_FILE;
    file->description_text = nnc_allocate(nnc_json_extent(text), false);
    if (!file->description_text) return NNC_OUT_OF_MEMORY;
    file->description_size = nnc_json_text(text, file->description_text);
    file->description = nnc_json_open(file->description_text, file->description_size);
    size_t version;
    if (!nnc_json_size(nnc_json_member(file->description, "version"), &version) || !version)
        return NNC_BAD_FILE;
    return version > VERSION ? NNC_NEWER_FILE : NNC_OK;
}

static bool read_tensor(nnc_json key, nnc_tensor *tensor) {
    static const char *const types[] = {"U8", "F32", "F64", NULL};
    const nnc_json entry = nnc_json_next(key), shape = nnc_json_member(entry, "shape");
    const nnc_json offsets = nnc_json_member(entry, "data_offsets");
    const int type = nnc_json_choice(nnc_json_member(entry, "dtype"), types);
    tensor->key = key, tensor->rank = nnc_json_length(shape);
    if (type < 0 || tensor->rank < 1 || tensor->rank > 2 || nnc_json_length(offsets) != 2 ||
        !nnc_json_size(nnc_json_first(offsets), &tensor->start) ||
        !nnc_json_size(nnc_json_next(nnc_json_first(offsets)), &tensor->end))
        return false;
    size_t bytes = tensor->element_size = type ? (size_t)type * 4 : 1, *length = tensor->shape;
    for (nnc_json item = nnc_json_first(shape); item; item = nnc_json_next(item), length++) {
        if (!nnc_json_size(item, length) || !*length || *length > SIZE_MAX / 2 / bytes)
            return false;
        bytes *= *length;
    }
    return tensor->start < tensor->end && tensor->end - tensor->start == bytes &&
           tensor->end <= SIZE_MAX / 2 && tensor->start % tensor->element_size == 0;
}

/* The tensors must follow one another with no gap and no overlap, and the checksum comes last. */
static bool read_tensors(nnc_container *file, nnc_json header) {
    for (nnc_json key = nnc_json_first(header); key; key = nnc_json_next(nnc_json_next(key))) {
        if (nnc_json_equals(key, "__metadata__")) continue;
        if (file->tensor_count == NNC_MOST_TENSORS ||
            !read_tensor(key, &file->tensors[file->tensor_count++]))
            return false;
    }
    const nnc_tensor *last = NULL, *const end = file->tensors + file->tensor_count;
    for (size_t placed = 0; placed < file->tensor_count; placed++) {
        for (last = file->tensors; last < end && last->start != file->data_size;) last++;
        if (last == end) return false;
        file->data_size = last->end;
    }
    return last && nnc_json_equals(last->key, "checksum") && last->element_size == 1 &&
           last->end - last->start == CHECKSUM_BYTES;
}

static nnc_status read_data(nnc_container *file, nnc_origin *origin) {
    if (!origin->stream) {
        if (origin->size != file->data_size) return NNC_BAD_FILE;
        file->data = origin->bytes;
        if ((uintptr_t)file->data % sizeof(double) == 0) return NNC_OK;
    }
    nnc_status status = read_copy(origin, file->data_size, &file->data_copy);
    file->data = file->data_copy;
    return status == NNC_OK && origin->stream && fgetc(origin->stream) != EOF ? NNC_BAD_FILE
                                                                              : status;
}

nnc_status nnc_container_open(nnc_container *file, nnc_origin origin) {
    const uint16_t one = 1;
    if (!*(const unsigned char *)&one) return NNC_INVALID_ARGUMENT; /* tensors are little-endian */
    char length[LENGTH_BYTES];
    nnc_status status = read_into(&origin, length, LENGTH_BYTES);
    if (status != NNC_OK) return status;
    if (little_endian(length, LENGTH_BYTES) > LONGEST_HEADER) return NNC_BAD_FILE;
    const size_t header_size = (size_t)little_endian(length, LENGTH_BYTES);
    if ((status = read_copy(&origin, header_size, &file->header)) != NNC_OK) return status;
    const nnc_json header = nnc_json_open(file->header, header_size);
    if ((status = read_description(file, header)) != NNC_OK) return status;
    if (!read_tensors(file, header)) return NNC_BAD_FILE;
    if ((status = read_data(file, &origin)) != NNC_OK) return status;

    const size_t covered = file->data_size - CHECKSUM_BYTES;
    uint32_t crc = nnc_crc32(nnc_crc32(0, length, LENGTH_BYTES), file->header, header_size);
    crc = nnc_crc32(crc, file->data, covered);
    return crc == little_endian(file->data + covered, CHECKSUM_BYTES) ? NNC_OK : NNC_BAD_FILE;
}

void nnc_container_close(nnc_container *file) {
    nnc_release(file->header);
    nnc_release(file->description_text);
    nnc_release(file->data_copy);
}

const void *nnc_container_matrix(const nnc_container *file, const char *name, nnc_type type,
                                 size_t columns, size_t *rows) {
    const nnc_tensor *tensor = NULL;
    for (size_t i = 0; i < file->tensor_count; i++) {
        if (nnc_json_equals(file->tensors[i].key, name)) tensor = &file->tensors[i];
    }
    if (!tensor || tensor->element_size != nnc_element_size((nnc_element)type) ||
        tensor->rank != 2 || tensor->shape[1] != columns)
        return NULL;
    const void *values = file->data + tensor->start;
    *rows = tensor->shape[0];
    return nnc_all_finite(type, values, *rows * columns) ? values : NULL;
}
