"""The constants of exported C that describe a model's columns and target."""

from collections.abc import Iterable, Sequence

import numpy as np

from nnc.engine import Array
from nnc.interop.exporters.c_literals import block, braced, c_bytes, constant, quoted, reals
from nnc.interop.exporters.c_network import Part
from nnc.model import Model
from nnc.saving.labels import text_of
from nnc.saving.spellings import variants_for_c
from nnc.tables import text
from nnc.tables.columns import scaling_of

_NOTATIONS = {
    "": "NNC_NO_NOTATION",
    text.POINT: "NNC_DECIMAL_POINT",
    text.COMMA: "NNC_DECIMAL_COMMA",
    text.DAY_FIRST: "NNC_DAY_FIRST",
    text.MONTH_FIRST: "NNC_MONTH_FIRST",
}


def column_names(model: Model) -> list[str]:
    """Return the columns' names as C has them."""
    return ["" if column.name is None else str(column.name) for column in model.columns]


def _vocabulary(
    data: list[str], called: str, names: Sequence[str], aliases: Iterable[tuple[str, int]] = ()
) -> str:
    """Add an nnc_vocabulary's arrays to `data`, and return its initialiser."""
    if not names:
        return braced("NULL", 0, "NULL", 0)
    spellings = [*((name, index) for index, name in enumerate(names)), *aliases]
    spellings.sort(key=lambda spelling: c_bytes(spelling[0]))
    pairs = (braced(quoted(spelling), index) for spelling, index in spellings)
    data.append(constant("char *const", f"{called}_TEXTS[]", block(map(quoted, names))))
    data.append(constant("nnc_spelling", f"{called}_SPELLINGS[]", block(pairs)))
    return braced(f"{called}_TEXTS", len(names), f"{called}_SPELLINGS", len(spellings))


def _doubles(name: str, *fields: Sequence[float] | Array) -> str:
    rows = (braced(*reals(row)) for row in np.array(fields, np.float64).T)
    return constant("double", f"{name}[][{len(fields)}]", block(rows))


def table_part(model: Model) -> Part:
    """Return the constants that csrc/export/model.h reads."""
    target, (centre, scale, soft_clip) = model.target, scaling_of(model.columns)
    data = [
        f"enum {{ COLUMN_COUNT = {len(model.columns)}, MEMBERS = {len(model.members)} }};\n",
        constant("nnc_task_kind", "TASK", f"NNC_{target.task.upper()}"),
        _doubles("SCALING", centre, 1 / scale, soft_clip),
        _doubles("TARGET_SCALING", target.scale, target.offset),
    ]
    columns = []
    for j, column in enumerate(model.columns):
        aliases = [*column.aliases, *variants_for_c(column)]
        categories = _vocabulary(data, f"CATEGORY_{j}", column.categories, aliases)
        columns.append(
            braced(f"NNC_{column.kind.upper()}", _NOTATIONS[column.notation], categories)
        )
    names = _vocabulary(data, "COLUMN", column_names(model))
    labels = _vocabulary(data, "LABEL", [*map(text_of, target.labels)])
    data += [
        constant("nnc_column", "COLUMNS[]", block(columns)),
        constant("nnc_vocabulary", "COLUMN_NAMES", names),
        constant("nnc_vocabulary", "LABELS", labels),
    ]
    return Part("".join(data), "", len(model.columns) + 4)
