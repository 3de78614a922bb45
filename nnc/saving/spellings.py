"""Spellings of categories, for readers that cannot fold text as Python does."""

import math
import unicodedata

from nnc.tables.cells import CategoryIndex
from nnc.tables.columns import Column


def likely_spellings(column: Column) -> dict[str, int]:
    """Return the known spellings, and the likeliest others that the model reads, by index."""
    index = CategoryIndex(column)
    likely = [*index]
    for name in column.categories:
        likely += [name.lower(), name.upper(), name.title(), name.capitalize()]
        likely += [f"{name}.0", f" {name}", f"{name} ", unicodedata.normalize("NFD", name)]
    return {text: int(index[text]) for text in likely if not math.isnan(index[text])}


def variants_for_c(column: Column) -> list[tuple[str, int]]:
    """Return the further spellings that C needs. It folds spaces and ASCII letters by itself."""
    if all(name.isascii() for name in column.categories):
        return []
    known = {*column.categories, *(text for text, _ in column.aliases)}
    likely = likely_spellings(column).items()
    return [(t, index) for t, index in likely if not (t.isascii() or t in known or t != t.strip())]
