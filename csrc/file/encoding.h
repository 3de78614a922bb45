#ifndef NNC_ENCODING_H
#define NNC_ENCODING_H

#include "../model.h"
#include "container.h"

/* Gives a model whose networks are loaded its columns, its target and its ensemble. */
nnc_status nnc_read_encoding(const nnc_container *file, nnc_model *model);

#endif
