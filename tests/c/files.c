#include "files.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "file/crc32.h"
#include "file/json.h"
#include "kernels/kernels.h"

#define NETWORK_OF(type, sizes, activations)                                                       \
    "{'version':1,'network':{'dtype':'" type "','sizes':[" sizes "],'activations':[" activations "]"
#define ONE_NUMBER "},'columns':[{'kind':'number'}],'target':"

const char *const samples[SAMPLES] = {
    NETWORK_OF("float32", "2,3,1", "'relu','linear'") "},'a':[null, -1.5e+3,true,{},[]]}",
    NETWORK_OF("float64", "14,1",
               "'exp'") ",'inputs':[{'embedded':true,'flags_missing':true},{},"
                        "{'categories':4},{},{},{},{'flags_missing':false}]},"
                        "'columns':[{'kind':'number','name':'Net  price','notation':'1.234,5'},"
                        "{'kind':'boolean','name':7},{'kind':'category','name':'"
                        "\\u00e9\\u20ac\\ud83d\\ude00\\u0000\\n',"
                        "'categories':['ab','AB','3','c "
                        "d'],'aliases':[['three',2]],'variants':[['drei',2]]},"
                        "{'kind':'date','notation':'month/day/"
                        "year'},{'kind':'duration'},{'kind':'ignored'},"
                        "{'kind':'date'}],'target':{'task':'regression','labels':[]}}",
    NETWORK_OF("float32", "1,1", "'sigmoid'") ONE_NUMBER "{'task':'binary','labels':['no','yes']}}",
    NETWORK_OF("float32", "1,2", "'sigmoid'") ONE_NUMBER
    "{'task':'multiclass','labels':['a','b']}}",
    NETWORK_OF("float64", "1,2", "'sigmoid'") ONE_NUMBER
    "{'task':'multilabel','labels':['0','1']}}",
};

typedef struct {
    size_t element_size, members, parameters, columns, outputs;
} extents;

static extents extents_of(nnc_json description) {
    enum { MOST_PARAMETERS = 2000 };
    const nnc_json network = nnc_json_member(description, "network");
    const nnc_json columns = nnc_json_member(description, "columns");
    extents e = {nnc_json_equals(nnc_json_member(network, "dtype"), "float64") ? 8 : 4,
                 columns ? 2 : 1, 0, nnc_json_length(columns), 0};
    size_t units, fan_in = 0;
    for (nnc_json size = nnc_json_first(nnc_json_member(network, "sizes"));
         nnc_json_size(size, &units) && units < MOST_PARAMETERS; size = nnc_json_next(size))
        e.parameters += fan_in * units, e.outputs = units, fan_in = units + 1;
    for (nnc_json input = nnc_json_first(nnc_json_member(network, "inputs")); input;
         input = nnc_json_next(input)) {
        const nnc_json embedded = nnc_json_member(input, "embedded");
        if (embedded && *embedded == 't') e.parameters += NNC_EMBEDDING_SIZE;
    }
    if (e.parameters > MOST_PARAMETERS) e.parameters = 1;
    return e;
}

void seal(model_file file) {
    const uint32_t crc = nnc_crc32(0, file.bytes, file.size - sizeof crc);
    memcpy(file.bytes + file.size - sizeof crc, &crc, sizeof crc);
}

model_file file_for(const char *description) {
    enum { LENGTH = 8, ENTRIES = 512 };
    const size_t length = strlen(description);
    char *json = malloc(length + 1), *header = malloc(2 * length + ENTRIES);
    char *at = header + sprintf(header, "{\"__metadata__\":{\"nnc\":\"");
    for (size_t i = 0; i < length; i++) {
        json[i] = description[i] == '\'' ? '"' : description[i];
        if (json[i] == '"' || json[i] == '\\') *at++ = '\\';
        *at++ = json[i];
    }
    json[length] = '\0', *at++ = '"', *at++ = '}';

    const extents e = extents_of(nnc_json_open(json, length));
    const struct {
        const char *name;
        size_t element_size, rows, columns;
    } tensors[] = {{"column_scaling", 8, 3, e.columns},
                   {"target_scaling", 8, 2, e.columns ? e.outputs : 0},
                   {"parameters", e.element_size, e.members, e.parameters},
                   {"checksum", 1, 1, 4}};
    size_t starts[5] = {0};
    for (size_t t = 0; t < 4; t++) {
        const size_t size = tensors[t].element_size;
        starts[t + 1] = starts[t] + size * tensors[t].rows * tensors[t].columns;
        if (!tensors[t].columns) continue;
        at += sprintf(
            at, ",\"%s\":{\"dtype\":\"%c%zu\",\"shape\":[%zu,%zu],\"data_offsets\":[%zu,%zu]}",
            tensors[t].name, size == 1 ? 'U' : 'F', 8 * size, tensors[t].rows, tensors[t].columns,
            starts[t], starts[t + 1]);
    }
    for (*at++ = '}'; (at - header) % 8;) *at++ = ' ';

    const uint64_t header_size = (uint64_t)(at - header);
    const model_file file = {malloc(LENGTH + header_size + starts[4]),
                             LENGTH + header_size + starts[4]};
    char *data = file.bytes + LENGTH + header_size;
    memcpy(file.bytes, &header_size, LENGTH), memcpy(file.bytes + LENGTH, header, header_size);
    for (size_t t = 0; t < 3; t++) {
        for (size_t i = 0; starts[t] + i * tensors[t].element_size < starts[t + 1]; i++) {
            /* Centres and offsets are 0, scales 1, there are no soft clips, and weights are small.
             */
            const double value = t == 2 ? (double)(i % 7) / 16 - 0.2 : i / tensors[t].columns == !t;
            if (tensors[t].element_size == 4)
                memcpy(data + starts[t] + 4 * i, &(float){(float)value}, 4);
            else
                memcpy(data + starts[t] + 8 * i, &value, 8);
        }
    }
    seal(file);
    free(json), free(header);
    return file;
}

bool write_file(const char *path, const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    if (!file) return false;
    const bool written = fwrite(bytes, 1, size, file) == size;
    return fclose(file) == 0 && written;
}

static bool write_seed(const char *folder, char form, const void *bytes, size_t size) {
    static int count;
    char path[4096], seed[8192] = {form};
    snprintf(path, sizeof path, "%s/seed-%d", folder, count++);
    return size < sizeof seed &&
           write_file(path, (char *)memcpy(seed + 1, bytes, size) - 1, size + 1);
}

bool write_seeds(const char *folder) {
    static const char *const cells[] = {"-$1.234,5e-3",
                                        "2024-02-29T09:30:00.5+01:00",
                                        "Three",
                                        "01/31/2024 9:30 pm",
                                        "2 days 1:30:15.5",
                                        "15 %",
                                        "N/A"};
    bool written = true;
    for (size_t i = 0; i < SAMPLES; i++) {
        const model_file file = file_for(samples[i]);
        written &= write_seed(folder, 0, samples[i], strlen(samples[i]));
        if (i != REGRESSION) written &= write_seed(folder, 1, file.bytes, file.size);
        free(file.bytes);
    }
    for (size_t i = 0; i < sizeof cells / sizeof *cells; i++)
        written &= write_seed(folder, 2, cells[i], strlen(cells[i]));
    return written;
}
