/* How parameters are stored. Also valid C++. */
#ifndef NNC_LAYER_H
#define NNC_LAYER_H

enum { NNC_PANEL_VECTORS = 4 };

/* Weights are stored [inputs][outputs], so that vectors run along the outputs, in panels of
 * NNC_PANEL_VECTORS that each hold all the inputs. A product then reads memory in order, and a
 * thread that owns some outputs owns one stretch of it. A layer with too few outputs to fill its
 * vectors is narrow, and stored [outputs][inputs], row after row. Rows are padded with zeros to
 * whole vectors. */
typedef struct {
    size_t inputs, outputs;
    nnc_activation activation;
    bool narrow;
    size_t stride, panel_stride; /* from a row to the next, and from a panel to the next */
    size_t weights, biases;      /* offsets into the parameters */
} nnc_layer;

/* An embedded number x also gives NNC_MIXTURES weighted sums of NNC_WAVES cosines of
 * 2 pi (NNC_WAVE_GAIN frequency x + phase). It learns the frequencies, the phases, and each sum's
 * weights, and stores them in that order. */
enum {
    NNC_WAVES = 16,
    NNC_MIXTURES = 3,
    NNC_EMBEDDING_SIZE = (2 + NNC_MIXTURES) * NNC_WAVES,
    NNC_WAVE_GAIN = 4
};

/* How the input stage turns one column into values for the first layer. A category's index gives a
 * one-hot vector. A number gives itself, or 0 if it is NaN; then its embedding; then whether it was
 * NaN. */
typedef struct {
    size_t categories; /* 0 for a number */
    bool flags_missing, embedded;
    size_t place;   /* of its first value */
    size_t run;     /* how many columns from here on are plain numbers */
    size_t learned; /* the offset of its embedding in the parameters */
} nnc_input;

typedef struct {
    const nnc_input *inputs; /* NULL if there is no stage */
    size_t columns, width;
    size_t learned, learned_count; /* the offset and the size of all the embeddings together */
} nnc_stage;

#endif
