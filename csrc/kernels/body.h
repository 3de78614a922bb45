/* The one body of the kernels. Each file in targets/ compiles it against a vector header. */
#include "elementary.h"
#include "activation.h"
#include "terms.h"
#include "row.h"
#include "matrix.h"
#include "tile.h"
#include "product.h"
#include "dense.h"
#include "stream.h"
#include "turned.h"
#include "sparse.h"
#include "multiply.h"
#include "dots.h"
#include "spread.h"
#include "activate.h"
#include "propagate.h"
#include "update.h"
#include "gradient.h"
#include "listed.h"
#include "pass.h"
#include "loss.h"
#include "convert.h"
#include "fetch.h"
#include "read.h"
#if NNC_DOUBLE
#include "scale.h"
#include "scale_rows.h"
#endif
#include "calls.h"
#include "script.h"
#include "across_narrow.h"
#include "across_layer.h"
#include "across.h"
#include "shuffle.h"
#include "stage.h"
#include "stage_backward.h"

const nnc_kernels KERNELS = {
    .isa = ISA_NAME,
    .type = BY_TYPE(NNC_FLOAT32, NNC_FLOAT64),
    .element_size = sizeof(real),
    .lanes = LANES,
    .shuffled = shuffled,
    .forward_row = forward_row,
    .is_better_along = is_better_along,
    .forward_across = forward_across,
    .scratch_sizes = scratch_sizes,
    .expand = expand,
    .contract = contract,
    .stage_gradient = stage_gradient,
    .forward = forward_layers,
    .backward = backward_layers,
    .propagate = propagate,
    .gradient = gradient_layers,
    .write_script = write_script,
    .play = play,
    .update = update_from_stored,
    .softmax = softmax,
    .through_softmax = through_softmax,
    .compare = compare,
    .total = total,
    .squared_length = squared_length,
    .read_rows = read_rows,
    .list_lines = list_lines,
    .touch_rows = touch_rows,
    .read_column = read_column,
    .write_rows = write_rows,
    .transpose = transpose,
    .scale = BY_TYPE(NULL, scale),
};
