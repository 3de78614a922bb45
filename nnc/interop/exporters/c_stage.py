"""The input stage of exported C."""

from __future__ import annotations

from collections.abc import Sequence

from nnc.engine import Architecture, Array, Input
from nnc.interop.exporters.c_literals import block, braced, constant
from nnc.interop.exporters.c_network import Part

_HEAD = "static const real *run_stage(size_t member, real *columns, real *expanded) {\n"
_NO_STAGE = """\
    (void)member, (void)expanded;
    return columns;
}
"""
_STAGE = """\
    const nnc_stage stage = {(nnc_input *)INPUTS, COLUMN_COUNT, STAGE_WIDTH};
    const nnc_matrix from = {columns, 0}, to = {expanded, 0};
    if (member == 0) expand(&stage, from, 1, to);
    return expanded;
}
"""


def _placed(inputs: Sequence[Input], width: int) -> list[str]:
    """Return each column's nnc_input."""
    placed, run = [], 0
    for column in reversed(inputs):
        width, run = width - column.width, run + 1 if column == Input() else 0
        placed.append(braced(column.categories, column.flags_missing, width, run))
    return placed[::-1]


def stage_part(architecture: Architecture, members: Sequence[Array]) -> Part:
    """Return `run_stage`, which turns scaled columns into a member's first inputs."""
    inputs, width = architecture.inputs, architecture.sizes[0]
    if inputs is None:
        return Part("enum { STAGE_ROOM = 1 };\n", _HEAD + _NO_STAGE, 1)
    room = width + 3  # for a last whole vector
    data = f"enum {{ STAGE_WIDTH = {width}, STAGE_ROOM = {room} }};\n"
    data += constant("nnc_input", "INPUTS[]", block(_placed(inputs, width)))
    return Part(data, _HEAD + _STAGE, room)
