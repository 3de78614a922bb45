/* How a dense layer's parameters are stored. Also valid C++. */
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

#endif
