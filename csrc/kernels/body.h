/* The one body of the kernels. Each file in targets/ compiles it against a vector header. */
#include "elementary.h"
#include "activation.h"
#include "matrix.h"
#include "product.h"
#include "dense.h"
#include "sparse.h"
#include "dots.h"
#include "propagate.h"
#include "update.h"
#include "gradient.h"
#include "loss.h"
#include "read.h"
#include "stage.h"

const nnc_kernels KERNELS = {
    .isa = ISA_NAME,
    .type = BY_TYPE(NNC_FLOAT32, NNC_FLOAT64),
    .element_size = sizeof(real),
    .lanes = LANES,
    .panel = SPARSE_VECTORS * LANES,
    .scratch_sizes = scratch_sizes,
    .expand = expand,
    .contract = contract,
    .forward = forward,
    .propagate = propagate,
    .weight_gradient = weight_gradient,
    .bias_gradient = bias_gradient,
    .update = update_from_whole,
    .softmax = softmax,
    .through_softmax = through_softmax,
    .compare = compare,
    .total = total,
    .sum_of_squares = sum_of_squares,
    .read_rows = read_rows,
    .read_column = read_column,
    .one_hot = one_hot,
    .write_rows = write_rows,
    .transpose = transpose,
    .scale = BY_TYPE(NULL, scale),
};
