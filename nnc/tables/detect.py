"""Finds what each column holds: its kind, its notation and its categories."""

import re
import warnings
from collections import Counter
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from nnc.engine import Array
from nnc.tables import text
from nnc.tables.cells import (
    CategoryIndex,
    decoded,
    fits,
    fold,
    is_missing,
    quantity,
    read_quantities,
    spell,
)
from nnc.tables.columns import Column, Kind, title
from nnc.tables.encoding import match_columns
from nnc.tables.errors import CellError, TableWarning, listing
from nnc.tables.sources import Source, Table

MAX_CATEGORIES = 1000  # the most frequent are kept, and the rest count as unseen
_FEW_CATEGORIES = 32  # with more than this, a value must occur twice: identifiers never do
_MAX_TALLY = 50_000  # distinct values remembered for a column
_SAMPLE = 2000  # the most frequent values decide a column's kind
_WITH_UNIT = re.compile(r"-?\d[\d.,]*( ?(?:[^\W\d]|[°/]){1,8})")
_LIKE_A_DATE = re.compile(
    r"(?:\d{4}[-/年]\d\d?[-/月]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?\.? \D{3,16} \d{4})"
    r"(?:[ T日].*)?"
)


def detect_columns(
    table: Table, keep: Array | None = None, earlier: Sequence[Column] | None = None
) -> tuple[Column, ...]:
    """Return the table's columns, not yet measured, judging by the rows that `keep` marks.

    Given `earlier` columns, return those, with any new categories after their own.
    """
    width = table.shape[1]
    if earlier is None:
        if table.matrix is not None:
            return (Column(scale=0.0),) * width
        earlier = [Column(name, "ignored") for name in table.names or [None] * width]
    columns = list(earlier)
    for j, position in enumerate(match_columns(earlier, table.names, width)):
        column = columns[j]
        if position >= 0 and not (column.is_measured and table.matrix is not None):
            called = title(column.name, j)
            found = detect_column(table, table.source(position), keep, column, called)
            is_new = found.is_measured and not column.is_measured
            columns[j] = found._replace(scale=0.0) if is_new else found
    return tuple(columns)


def detect_column(
    table: Table, source: Source, keep: Array | None, column: Column, called: str
) -> Column:
    """Add what `source` shows to what is known of a column: of an ignored one, nothing yet."""
    if column.is_measured and (source.kind or column.notation):
        return column
    if column.kind == "ignored" and source.kind not in ("", "category"):
        present = any(not np.isnan(source.numbers(rows)).all() for rows in table.blocks(1))
        return column._replace(kind=cast(Kind, source.kind)) if present else column
    try:
        counts = _tally(table, source, keep)
        kind = column.kind if column.kind != "ignored" else source.kind or _infer_kind(counts)
        if kind == "category":
            return _add_categories(column, counts, called)
        if kind == "ignored":
            return column
        notation = read_quantities(list(counts), kind, "")[1]
    except CellError as error:
        raise error.at(called) from None
    marks = [value for value in counts if isinstance(value, str) and text.means_missing(value)]
    if marks and column.kind == "ignored":
        _warn(f"{called} has {listing(marks)} among its {kind}s, which is read as a missing value.")
    return column._replace(kind=cast(Kind, kind), notation=notation)


def _warn(message: str) -> None:
    warnings.warn(message, TableWarning, stacklevel=2)


def _tally(table: Table, source: Source, keep: Array | None) -> Counter[Any]:
    """Count the values that are not missing, in bounded memory: the rarest may be forgotten."""
    counts: Counter[Any] = Counter()
    for rows in table.blocks(1):
        codes, values = source.distinct(rows)
        codes = codes if keep is None else codes[keep[rows]]
        found = np.bincount(codes[codes >= 0], minlength=len(values)).tolist()
        counts.update({value: n for value, n in zip(values, found, strict=True) if n})
        if len(counts) > 2 * _MAX_TALLY:
            counts = Counter(dict(counts.most_common(_MAX_TALLY)))
    return Counter({decoded(value): n for value, n in counts.items() if not is_missing(value)})


def _infer_kind(counts: Counter[Any]) -> str:
    """Return the kind of a column of text or objects; but refuse numbers with strays."""
    values: dict[str, list[Any]] = {}
    for value, _ in counts.most_common(_SAMPLE):
        if not isinstance(value, str):
            values.setdefault(quantity(value)[0], []).append(value)
        elif not text.means_missing(value):
            values.setdefault(text.kind_of_text(value), []).append(value)
    if "number" in values:
        values["number"] += values.pop("boolean", [])
    if not values:
        return "ignored"
    rows = {kind: sum(counts[value] for value in found) for kind, found in values.items()}
    quantities = [kind for kind in values if kind != "category"]
    if not quantities:
        _refuse_disguised(values["category"])
        return "category"
    kind = max(quantities, key=rows.__getitem__)
    strays = [v for other, found in values.items() if not fits(other, kind) for v in found]
    if not strays:
        return kind
    # Sizes such as 2, 3, 4 and "5 or more" are categories; measurements and one "error" are not.
    total = sum(rows.values())
    rare = total - rows[kind] <= max(1, total // 20) < rows[kind]
    outnumbered = len(values[kind]) > max(20, 10 * len(strays))
    if kind != "boolean" and (rare or outnumbered):
        raise CellError(
            strays[0],
            f"is not a {kind}, unlike most of its values. Correct it or make it a missing value; "
            "or, if the column holds categories, give it a categorical type.",
        )
    return "category"


def _refuse_disguised(values: list[Any]) -> None:
    """Refuse quantities that cannot be read. As categories they would be lost without a word."""
    if len(values) <= _FEW_CATEGORIES or not all(isinstance(value, str) for value in values):
        return
    texts = [text.tidy(value) for value in values]
    units = {match[1] if (match := _WITH_UNIT.fullmatch(t)) else "" for t in texts}
    advice = "or, if the column holds categories, give it a categorical type."
    # "12A" and "12B" are seats, but "12 kg" and "12 lb" are weights.
    if "" not in units and (len(units) == 1 or all(unit[0] == " " for unit in units)):
        raise CellError(values[0], f"is a number with a unit. Remove the units; {advice}")
    if all(map(_LIKE_A_DATE.fullmatch, texts)):
        raise CellError(values[0], f"is a date in an unknown form. Convert the dates; {advice}")


def _identity(name: str) -> str:
    """Return what the spellings of one category share.

    A word is the same in any case. In a code, case may be the whole difference: "aa" and "Aa".
    """
    is_word = re.search(r"[^\W\d]{3}", name) and not re.search(r"\d", name)
    usual = name in (name.lower(), name.upper(), name.title(), name.capitalize())
    if (is_word and (usual or not name.isalpha() or len(name) > 4)) or name.lower() == "no":
        return name.casefold()
    return name


def _add_categories(column: Column, counts: Counter[Any], called: str) -> Column:
    if column.categories:
        known = CategoryIndex(column)
        identities = {_identity(name) for name in column.categories}
        counts = Counter(
            {
                value: n
                for value, n in counts.items()
                if np.isnan(known[value])
                or (isinstance(value, str) and _identity(spell(value)) not in identities)
            }
        )
    spellings: dict[str, list[Any]] = {}  # each category's, the most frequent first
    totals: Counter[str] = Counter()
    for value, n in counts.most_common(_MAX_TALLY):
        identity = _identity(spell(value))
        spellings.setdefault(identity, []).append(value)
        totals[identity] += n
    least = 1 if len(totals) <= _FEW_CATEGORIES else 2
    frequent = sorted((-n, identity) for identity, n in totals.items() if n >= least)
    room = MAX_CATEGORIES - len(column.categories)
    categories, aliases = list(column.categories), list(column.aliases)
    for identity in sorted((i for _, i in frequent[:room]), key=lambda i: (i.casefold(), i)):
        name = spell(spellings[identity][0])
        others = [v for v in spellings[identity] if isinstance(v, str) and v != name]
        aliases += [(str(other), len(categories)) for other in others[:16]]
        categories.append(name)
    if len(categories) == len(column.categories):
        return column
    _warn_of_lookalikes(categories, called)
    return column._replace(kind="category", categories=tuple(categories), aliases=tuple(aliases))


def _warn_of_lookalikes(categories: list[str], called: str) -> None:
    first: dict[str, str] = {}
    for name in categories:
        other = first.setdefault(fold(name), name)
        if other != name:
            _warn(
                f"{called} has both {other!r} and {name!r}, which are kept apart because codes "
                "may differ in just that way. If they mean the same, spell them alike."
            )
            return
