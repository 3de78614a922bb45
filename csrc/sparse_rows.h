/* The caller's sparse rows: as lists of the first layer's terms, whose zeros take no time, or
 * scaled and spread over dense rows. */
#ifndef NNC_SPARSE_ROWS_H
#define NNC_SPARSE_ROWS_H

#include "workspace.h"

/* The room that each row's list needs, in terms; or 0 if the rows are to be spread. */
size_t nnc_list_room(const nnc_layout *layout, const nnc_source *source);

/* These two return false if a value to be scaled was infinite. */

/* Reads and scales a row, and takes it through the input stage. */
bool nnc_list_row(const nnc_layout *layout, const nnc_source *source, ptrdiff_t row,
                  nnc_matrix lists, size_t place);

/* Scales a row's stored values, and writes each over the scaled zero in its column. */
bool nnc_scatter_row(const nnc_layout *layout, const nnc_source *source, ptrdiff_t row, void *to);

#endif
