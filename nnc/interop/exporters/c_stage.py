"""The input stage of exported C."""

from collections.abc import Sequence

from nnc.engine import Architecture, Array, Input
from nnc.interop.exporters.c_literals import block, braced, constant, reals
from nnc.interop.exporters.c_network import Part

_HEAD = "static const real *run_stage(size_t member, const real *columns, real *expanded) {\n"
_NO_STAGE = """\
    (void)member, (void)expanded;
    return columns;
}
"""
_STAGE = """\
    const nnc_stage stage = {INPUTS, COLUMN_COUNT, STAGE_WIDTH, 0, 0};
    expand(&stage, EMBEDDINGS[member], columns, 0, 1, expanded, 0);
    return expanded;
}
"""


def _placed(inputs: Sequence[Input], width: int, learned: Array) -> list[str]:
    """Return each column's nnc_input. This goes backward, so as to count the runs."""
    placed, run, offset = [], 0, learned.size
    for column in reversed(inputs):
        width, run = width - column.width, run + 1 if column == Input() else 0
        offset -= learned[0].size if column.embedded else 0
        flags = bool(column.flags_missing), bool(column.embedded)
        placed.append(braced(column.categories, *flags, width, run, offset))
    return placed[::-1]


def stage_part(architecture: Architecture, members: Sequence[Array]) -> Part:
    """Return `run_stage`, which turns scaled columns into a member's first inputs."""
    inputs, width = architecture.inputs, architecture.sizes[0]
    if inputs is None:
        return Part("enum { STAGE_ROOM = 1 };\n", _HEAD + _NO_STAGE, 1)
    learned = [architecture.embeddings(values) for values in members]
    rows = (block(reals(values.ravel())) if values.size else braced(0) for values in learned)
    room = width + 3  # for a last whole vector
    data = (
        f"enum {{ STAGE_WIDTH = {width}, STAGE_ROOM = {room} }};\n"
        + constant("nnc_input", "INPUTS[]", block(_placed(inputs, width, learned[0])))
        + constant("real", f"EMBEDDINGS[][{learned[0].size or 1}]", braced(*rows))
    )
    return Part(data, _HEAD + _STAGE, room)
