"""Numbers and text as C and C++ read them back exactly."""

import string
from collections.abc import Iterable

import numpy as np

from nnc.engine import Array

# Without * and /, a literal is safe in a comment too; and without ? it holds no trigraph.
_PLAIN = frozenset((string.ascii_letters + string.digits + " !#$%&'()+,-.:;<=>@[]^_{|}~").encode())
_WIDTH = 100


def c_bytes(name: str) -> bytes:
    """Return a name as the C library holds it: UTF-8, with C0 80 for a NUL."""
    return name.encode(errors="surrogatepass").replace(b"\0", b"\xc0\x80")


def quoted(name: str) -> str:
    """Return a string literal."""
    return '"' + "".join(chr(b) if b in _PLAIN else f"\\{b:03o}" for b in c_bytes(name)) + '"'


def reals(values: Array) -> list[str]:
    """Return the shortest decimals that give these finite values back."""
    suffix = "f" if values.itemsize == 4 else ""
    with np.printoptions(legacy=False):  # the legacy modes drop digits
        return [text + suffix for text in values.astype(str).tolist()]


def braced(*fields: object) -> str:
    """Return an initialiser on one line."""
    texts = (str(field).lower() if isinstance(field, bool) else str(field) for field in fields)
    return "{" + ", ".join(texts) + "}"


def block(items: Iterable[str]) -> str:
    """Return an initialiser with as many items on a line as fit."""
    lines = ["{", "   "]
    for item in items:
        if len(lines[-1]) + len(item) + 2 > _WIDTH and lines[-1].strip():
            lines.append("   ")
        lines[-1] += f" {item},"
    return "\n".join([*lines, "}"])


def constant(kind: str, declarator: str, value: object) -> str:
    """Return the definition of a constant."""
    return f"static const {kind} {declarator} = {value};\n"
