"""Copies out of the library's headers just the definitions that some code needs.

The headers are formatted by clang-format, so each definition ends with a line, and that is all the
parsing that this takes.
"""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from nnc import sources

_NOT_CODE = re.compile(r"""/\*.*?\*/|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'""", re.S)
_NAME = re.compile(r"(?<![\w.])(?<!->)[A-Za-z_]\w*\(?")
_GUARD = re.compile(r"#ifndef (\w+_H)\n#define \1\n(.*)#endif\n\Z", re.S)
_WRAPPING = re.compile(r'^#include ".*\n|^#include <.*\n|^#ifdef __cplusplus\n.*\n#endif\n', re.M)
_EMPTY_CONDITIONAL = re.compile(r"^#if(?:.*\\\n)*.*\n+(?:#el.*\n+)*#endif\n", re.M)


class _Item(NamedTuple):
    text: str  # with the comment above it
    defines: frozenset[str]
    uses: frozenset[str]
    is_directive: bool  # other than a definition


def read(name: str) -> str:
    """Return a file of csrc/, without the comment at its top."""
    return (sources.folder() / name).read_text("utf-8").partition("*/\n")[2].lstrip("\n")


def joined(*names: str) -> str:
    """Return some headers as one text, without their guards and includes."""
    return "\n".join(_WRAPPING.sub("", _GUARD.sub(r"\2", read(name))) for name in names)


def _bare(text: str) -> str:
    """Blank out comments and literals, but keep their lines."""
    return _NOT_CODE.sub(lambda match: " " + "\n" * match[0].count("\n"), text)


def names_in(text: str) -> frozenset[str]:
    """Return the identifiers in some code, other than a structure's members.

    A function goes by its name and a parenthesis, which tells it from a variable of the same name.
    """
    found = _NAME.findall(_bare(text))
    return frozenset([*found, *(name.rstrip("(") for name in found)])


def _defined_by(code: str) -> list[str]:
    if code.startswith("#"):
        return re.findall(r"^#define (\w+)", code)
    is_enum = code.startswith(("enum", "typedef enum"))
    constants = re.findall(r"[{,]\s*(\w+)\s*(?=[=,}])", code) if is_enum else []
    if code.startswith(("typedef", "enum")):
        return constants + re.findall(r"(\w+)(?: __attribute__.*)?;\Z", code)
    return re.findall(r"\w+(?:\(|(?=\[| =))", code)[:1]


def _items(text: str) -> Iterator[_Item]:
    shown, code = "", ""
    for line, bare in zip(text.split("\n"), _bare(text).split("\n"), strict=True):
        if not line and not code:
            shown = "\n"  # a comment that stands alone is about a whole file
            continue
        shown, code = f"{shown}{line}\n", f"{code}\n{bare}".strip()
        if code.startswith("#"):
            ended = not code.endswith("\\")
        else:
            ended = code.endswith((";", "}")) and code.count("{") == code.count("}")
        if ended:
            defines = frozenset(_defined_by(code))
            yield _Item(shown, defines, names_in(code), code.startswith("#") and not defines)
            shown, code = "", ""


def excerpt(text: str, wanted: Iterable[str]) -> str:
    """Return the definitions of the wanted names, and of all that those use, in their order."""
    items, names = [*_items(text)], set(wanted)
    kept = {index for index, item in enumerate(items) if item.is_directive}
    while True:
        names.update(*(items[index].uses for index in kept))
        more = {index for index, item in enumerate(items) if item.defines & names} - kept
        if not more:
            break
        kept |= more
    found, removed = "".join(items[index].text for index in sorted(kept)), 1
    while removed:
        found, removed = _EMPTY_CONDITIONAL.subn("", found)
    return re.sub(r"\n{3,}", "\n\n", found).strip("\n") + "\n"


def with_suffix(text: str, suffix: str) -> str:
    """Rename all that the code defines, so that it can stand beside another copy of itself."""
    own = {name.rstrip("(") for item in _items(text) for name in item.defines}
    word = re.compile(rf"{_NOT_CODE.pattern}|\w+", re.S)
    return word.sub(lambda match: match[0] + suffix * (match[0] in own), text)
