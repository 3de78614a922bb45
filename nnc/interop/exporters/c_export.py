"""`export_c`: one C file and its header, from the library's own forward pass."""

import re
from typing import Any

from nnc.errors import InputError, InputTypeError, TooLargeError
from nnc.interop.exporters.c_excerpt import excerpt, joined, names_in, read, with_suffix
from nnc.interop.exporters.c_header import header_of
from nnc.interop.exporters.c_network import Part, layers_part
from nnc.interop.exporters.c_stage import stage_part
from nnc.interop.exporters.c_table import table_part
from nnc.interop.exporters.subject import exportable
from nnc.model import Model
from nnc.network import Network
from nnc.storage import FilePath, as_path, replacing

MAX_STACK_BYTES = 2**20

_FLOAT64_TITLE = "/* ---- The same vocabulary in scalar float64, for scaling ---- */\n"
_VECTORS = ("simd/real.h", "simd/portable.h", "simd/partial.h")
_KERNELS = ("layer", "elementary", "activation", "terms", "row", "stage")
_TABLES = ("column", "text", "cells", "probabilities")
_HEADERS = (
    "include/nnc.h",
    *_VECTORS,
    *(f"kernels/{name}.h" for name in _KERNELS),
    *(f"table/{name}.h" for name in _TABLES),
)
# With its folder on the include path, NAME.h would hide one of these.
_TAKEN = (
    "nnc",
    "float",
    "math",
    "stdbool",
    "stddef",
    "stdint",
    "stdio",
    "stdlib",
    "string",
    "time",
)


def _require_name(name: object) -> None:
    if not isinstance(name, str):
        raise InputTypeError(f"name must be text, not {name!r}")
    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", name):
        raise InputError(f"name must be a C identifier that begins with a letter, not {name!r}")
    if name.lower() in _TAKEN:
        raise InputError(f"{name}.h is the name of another header; choose another name")


def _float64_scaling(wanted: frozenset[str]) -> str:
    """Return a scalar float64 copy of the scaling, whatever the networks' type."""
    text = "#define NNC_DOUBLE 1\n#define NNC_SCALAR\n" + joined(*_VECTORS, "kernels/scale.h")
    return excerpt(with_suffix(text, "_f64"), wanted)


def _source(model: Network | Model, parts: list[Part], name: str) -> str:
    is_model = isinstance(model, Model)
    entry = read("export/model.h" if is_model else "export/network.h")
    entry = re.sub(r"\bNAME_", f"{name}_", entry)
    code = [*(part.code for part in parts if part.code), entry]
    wanted = names_in("".join(code)) | ({"nnc_task_kind"} if is_model else set())
    double = int(model.architecture.dtype.itemsize == 8)
    settings = f"#define NNC_DOUBLE {double}\n#define NNC_CONSTANT_SHAPES\n"
    sections = [
        f"/* Exported by nnc; {name}.h is the manual. Up to the constants, this is from its C\n"
        f' * library, under the BSD 3-Clause licence. */\n#include "{name}.h"\n',
        read("export/prelude.h"),
        excerpt(settings + joined(*_HEADERS), wanted),
        *([_FLOAT64_TITLE, _float64_scaling(wanted)] if is_model else []),
        "/* ---- This model ---- */\n",
        *(part.data for part in parts),
        *code,
    ]
    return "\n".join(sections)


def export_c(model: Any, directory: FilePath, name: str = "m") -> None:
    """Write a `Network`, a `Model` or a fitted estimator as NAME.c and NAME.h.

    They need no heap and no other file of nnc's. The header gives `NAME_INPUTS`, `NAME_OUTPUTS` and
    `int name_predict(const T *input, T *output)`, which returns 0 on success. `T` is a network's
    own type, and double for a model, which also gets functions that read a table's text.
    """
    inner, folder = exportable(model), as_path(directory)
    _require_name(name)
    architecture = inner.architecture
    if isinstance(inner, Model):
        parts = [table_part(inner), stage_part(architecture, inner.members)]
        parts.append(layers_part(architecture, inner.members))
    else:
        parts = [layers_part(architecture, [inner.learner.parameters.values()])]
    stack_bytes = sum(part.stack_values for part in parts) * architecture.dtype.itemsize
    if stack_bytes > MAX_STACK_BYTES:
        raise TooLargeError(
            f"exported C would keep {stack_bytes:,} bytes on the stack, and the limit is "
            f"{MAX_STACK_BYTES:,}; save the model, and load it with the C library"
        )
    source, header = _source(inner, parts, name), header_of(inner, name, stack_bytes)
    folder.mkdir(parents=True, exist_ok=True)
    with replacing(folder / f"{name}.h") as first, replacing(folder / f"{name}.c") as second:
        first.write(header.encode())
        first.flush()  # a full disk must show before either file is replaced
        second.write(source.encode())
