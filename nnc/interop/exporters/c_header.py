"""The header of exported C, which is its manual."""

from string import Template

from nnc.interop.exporters.c_literals import quoted
from nnc.interop.exporters.c_table import column_names
from nnc.model import Model
from nnc.network import Network
from nnc.saving.labels import text_of

_FRAME = Template("""\
/* $summary Exported by nnc.
 *
 * Compile $name.c as C99 or C++11, or later, and link with -lm. It uses no heap and keeps no state,
 * so any number of threads may call it at once. Its values take $stack bytes of stack. */
#ifndef NNC_EXPORTED_${name}_H
#define NNC_EXPORTED_${name}_H

#include <stddef.h>

#define ${NAME}_INPUTS $inputs
#define ${NAME}_OUTPUTS $outputs

#ifdef __cplusplus
extern "C" {
#endif

$functions
#ifdef __cplusplus
}
#endif

#endif
""")
_NETWORK = Template("""\
/* Runs one row. Returns 0, or 1 if an input is NaN or infinite, or a sum overflows. */
int ${name}_predict(const $real *input, $real *output);
""")
_MODEL = Template("""\
/* Runs one row. Returns 0, or 1 if an input is infinite or the outputs are not finite.
 *
 * The inputs are in the table's own units. A category is its index, and a date its seconds since
 * 1970 in UTC. NaN is a missing value, an unknown category or an ignored column.
 *
$columns
 *
 * The outputs are $meaning */
int ${name}_predict(const double *input, double *output);

/* Turns a cell's text into its column's input: a category in any known spelling, a number, a
 * boolean, a date such as 2024-01-31T09:30:00Z, a duration such as 1:30:00, or a gap such as NULL,
 * "" or NA. Returns 0, or 1 if the text is none of what the column holds. */
int ${name}_encode(size_t column, const char *text, double *input);

/* Names are UTF-8, and NULL past the last. A lookup returns an index, or -1. */
const char *${name}_column_name(size_t column);
ptrdiff_t ${name}_find_column(const char *name);
const char *${name}_category_name(size_t column, size_t category);
ptrdiff_t ${name}_find_category(size_t column, const char *name);
const char *${name}_label_name(size_t output);
ptrdiff_t ${name}_find_label(const char *name);
""")


def _listed(entries: list[str]) -> str:
    return "\n".join(f" * {index:5}  {entry}" for index, entry in enumerate(entries))


def header_of(model: Network | Model, name: str, stack_bytes: int) -> str:
    """Return the text of NAME.h."""
    architecture = model.architecture
    sizes, outputs = "-".join(map(str, architecture.sizes)), architecture.sizes[-1]
    if isinstance(model, Network):
        summary = f"A {sizes} network with {model.output} outputs."
        real = "float" if model.dtype.itemsize == 4 else "double"
        functions = _NETWORK.substitute(name=name, real=real)
    else:
        summary = f"A {model.target.task} model: {len(model.members)} x {sizes}."
        pairs = zip(model.columns, column_names(model), strict=True)
        columns = _listed([f"{column.kind:8}  {quoted(called)}" for column, called in pairs])
        labels = [quoted(text_of(label)) for label in model.target.labels]
        meaning = "in the targets' own units."
        if labels:
            meaning, outputs = f"the probabilities of:\n *\n{_listed(labels)}", len(labels)
        functions = _MODEL.substitute(name=name, columns=columns, meaning=meaning)
    return _FRAME.substitute(
        summary=summary,
        name=name,
        NAME=name.upper(),
        stack=f"{stack_bytes:,}",
        inputs=architecture.columns,
        outputs=outputs,
        functions=functions,
    )
