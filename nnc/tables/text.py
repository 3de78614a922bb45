"""Numbers, booleans, dates and durations, written as text.

Some text reads two ways ("1,234", "01/02/2024"). A whole column shares one notation, which the
values that read only one way decide; where none does, that is an error and never a guess.
"""

import re
import unicodedata
from collections.abc import Callable, Sequence
from datetime import UTC, datetime

from nnc.tables.errors import CellError

POINT, COMMA = "1,234.5", "1.234,5"
DAY_FIRST, MONTH_FIRST = "day/month/year", "month/day/year"

_MISSING_MARKS = frozenset(
    ["", "na", "n/a", "n.a.", "#n/a", "<na>", "nan", "nat", "null", "none", "\\n", *"?.-–—"]
)
_INVISIBLE = str.maketrans("", "", "\ufeff\u200b\u200e\u200f")
_PLAIN_SIGNS = str.maketrans("−－．，０１２３４５６７８９", "--.,0123456789")
TRUTHS = {"true": 1.0, "false": 0.0}
_ANSWERS = TRUTHS | {"yes": 1.0, "no": 0.0, "y": 1.0, "n": 0.0, "t": 1.0, "f": 0.0}


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    # Groups of two before the last are India's.
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} '’]\d{{2,3}})*[{group} '’]\d{{3}}"
    digits = rf"(?:{grouped}|\d+)(?:[{decimal}]\d*)?|[{decimal}]\d+"
    return re.compile(rf"([-+]?) ?[$€£¥₹]? ?([-+]?)({digits})([eE][-+]?\d+)? ?([$€£¥₹%-]?)")


_NUMBERS = {POINT: _number_pattern(".", ","), COMMA: _number_pattern(",", ".")}
_TO_PLAIN = {POINT: str.maketrans("", "", ", '’"), COMMA: str.maketrans(",", ".", ". '’")}

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
_CLOCK = r"(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?"
_DURATION = re.compile(rf"(?:(-?\d+) days?,? \+?)?{_CLOCK}")
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    r"(\d{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?([-/. ]) ?(\d\d?|[a-z]{3,9})(?:st|nd|rd|th)?,?[-/. ] ?"
    r"(\d{1,4})(?:,?[ t](.+?)(?: ?(?:z|utc|gmt))?)?"
)


def tidy(text: str) -> str:
    """Remove the differences that cannot be seen: in spaces, and in how accents are coded."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text).translate(_INVISIBLE)
    return " ".join(text.split())


def means_missing(text: str) -> bool:
    """Return whether text is a usual way to write a gap among numbers or dates."""
    return text.strip().lower() in _MISSING_MARKS


def parse_number(text: str, notation: str = POINT) -> float | None:
    """Read a number, with any grouping, currency sign, per cent sign or accountant's minus."""
    if notation != COMMA and "_" not in text:
        try:
            return float(text)
        except ValueError:
            pass
    text = tidy(text).translate(_PLAIN_SIGNS)
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    match = _NUMBERS[notation].fullmatch(text)
    if match is None:
        return TRUTHS.get(text.lower())
    before, after, digits, exponent, unit = match.groups("")
    sign = before + after + "-" * (unit == "-")
    if len(sign) > 1 or (exponent and unit == "%"):
        return None
    return float(
        sign + digits.translate(_TO_PLAIN[notation]) + ("e-2" if unit == "%" else exponent)
    )


def _parse_boolean(text: str, notation: str) -> float | None:
    return _ANSWERS.get(text.strip().lower(), parse_number(text))


def _parse_duration(text: str, notation: str = "") -> float | None:
    match = _DURATION.fullmatch(tidy(text).lower())
    if match is None:
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in match.groups()[:4])
    if match[5]:
        hours = hours % 12 + 12 * (match[5] == "pm")
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


def seconds_since_1970(moment: datetime) -> float:
    """Return a moment's timestamp, taking one without a time zone as UTC on every machine."""
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _parse_date(text: str, notation: str) -> float | None:
    text = tidy(text)
    try:
        if _ISO_DATE.match(text):
            return seconds_since_1970(datetime.fromisoformat(text))
    except ValueError:
        pass
    match = _DATE.fullmatch(text.lower())
    if match is None:
        return None
    first, separator, second, third, clock = match.groups()
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, third
    elif first.isdigit() and (second.isalpha() or separator == "." or notation == DAY_FIRST):
        day, month, year = first, second, third
    else:
        month, day, year = first, second, third
    # "1.2.10" is a version.
    if len(year) not in (2, 4) or (separator == "." and len(day + month + year) < 6):
        return None
    seconds = _parse_duration(clock) if clock else 0.0
    century = 0 if len(year) == 4 else 1900 if year >= "69" else 2000  # as in POSIX
    try:
        midnight = datetime(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except ValueError:
        return None
    return None if seconds is None else seconds_since_1970(midnight) + seconds


_PARSERS: dict[str, tuple[Callable[[str, str], float | None], tuple[str, ...]]] = {
    "number": (parse_number, (POINT, COMMA)),
    "date": (_parse_date, (DAY_FIRST, MONTH_FIRST)),
    "duration": (_parse_duration, ("",)),
    "boolean": (_parse_boolean, ("",)),
}


def kind_of_text(text: str) -> str:
    """Return the kind of column that text looks to come from."""
    if text.strip().lower() in TRUTHS:
        return "boolean"
    for kind in ("number", "date", "duration"):
        parse, notations = _PARSERS[kind]
        if any(parse(text, notation) is not None for notation in notations):
            return kind
    return "category"


def not_of_kind(value: object, kind: str) -> CellError:
    """Return the error for a value that does not belong in its column."""
    return CellError(value, f"is not a {kind}. Correct it, or make it a missing value.")


def parse_column(texts: Sequence[str], kind: str, notation: str) -> tuple[list[float], str]:
    """Read texts in `notation`, or if that is "" in the one that fits them all, and return it too.

    The notation stays "" if it makes no difference.
    """
    parse, notations = _PARSERS[kind]
    if notation:
        notations = (notation,)
    elif kind == "date" and all(map(_ISO_DATE.match, texts)):
        notations = (DAY_FIRST,)  # either would do
    elif kind == "number" and not any("," in t or t.count(".") > 1 for t in texts):
        notations = (POINT,)  # "1.234" alone is what every CSV reader takes it for
    readings = {n: [parse(text, n) for text in texts] for n in notations}
    whole = {n: [v for v in values if v is not None] for n, values in readings.items()}
    best = max(notations, key=lambda n: len(whole[n]))
    if len(whole[best]) < len(texts):
        stray = texts[readings[best].index(None)]
        if kind_of_text(stray) == kind:
            raise CellError(stray, f"does not fit the column's notation, {best}.")
        raise not_of_kind(stray, kind)
    if len(notations) == 1:
        return whole[best], notation
    first, second = whole.values()
    if len(first) != len(second) or (kind == "number" and _groups_thousands(texts)):
        return whole[best], best
    for text, one, other in zip(texts, first, second, strict=True):
        if one != other:
            raise CellError(text, _AMBIGUITIES[kind])
    return first, ""


def _groups_thousands(texts: Sequence[str]) -> bool:
    """Tell "12,500" from 12.5: whatever pads decimals with zeros writes a comma in every value."""
    bare = [text for text in texts if "," not in text]
    padded = any(re.search(r",\d\d0", text) for text in texts)
    return padded and bool(bare) and not any("." in text for text in bare)


_AMBIGUITIES = {
    "number": "is ambiguous: the comma may group thousands or begin decimals, and no other value "
    "decides it. Convert the column to numbers, as with read_csv(thousands=',') or (decimal=',').",
    "date": "is ambiguous: the day or the month may come first, and no other value decides it. "
    "Convert the column to dates, as with pandas.to_datetime(format=...).",
}
