"""Numbers and dates written as text."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nnc.tables import text
from nnc.tables.errors import CellError


def read(texts, kind="number", notation=""):
    return text.parse_column(texts, kind, notation)


@pytest.mark.parametrize(
    ("texts", "numbers"),
    [
        ([" 1.5 ", "-2e3", ".5", "+7"], [1.5, -2000, 0.5, 7]),
        (["1,234.5", "1,234"], [1234.5, 1234]),
        (["1.234,5", "1.234"], [1234.5, 1234]),
        (["0,125", "1,234"], [0.125, 1.234]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1.234.567", "1.234"], [1234567, 1234]),
        (["12,500", "850"], [12500, 850]),
        (["1.234"], [1.234]),
        (["1\u202f234,5", "1\xa0234"], [1234.5, 1234]),
        (["1'234.5"], [1234.5]),
        (["12,34,567"], [1234567]),
        (["$1,200.50", "-$3", "$-3", "(4.50)", "5-", "−6"], [1200.5, -3, -3, -4.5, -5, -6]),
        (["3,5 €", "1,5E-3"], [3.5, 0.0015]),
        (["12.3%", "7 %"], [0.123, 0.07]),
        (["７６．５"], [76.5]),
    ],
)
def test_numbers(texts, numbers):
    assert read(texts)[0] == numbers


@pytest.mark.parametrize("word", ["1_000", "1,2,3", "12 kg", "<5", "--3", "1e", "10²", "0x10", "$"])
def test_what_is_not_a_number(word):
    with pytest.raises(CellError, match="is not a number"):
        read(["1", word])


@pytest.mark.parametrize(
    ("texts", "kind"),
    [(["1,234", "5"], "number"), (["12,500", "3,250"], "number"), (["01/02/2024"], "date")],
)
def test_what_reads_two_ways_is_not_guessed(texts, kind):
    with pytest.raises(CellError, match="ambiguous") as error:
        read(texts, kind)
    assert error.value.value == texts[0]


def test_a_known_notation_decides():
    assert read(["1,234"], notation=text.POINT)[0] == [1234]
    assert read(["1.234"], notation=text.COMMA)[0] == [1234]
    assert read(["01/02/1970"], "date", text.DAY_FIRST)[0] == [31 * 86400]
    assert read(["01/02/1970"], "date", text.MONTH_FIRST)[0] == [86400]


@pytest.mark.parametrize(
    ("texts", "kind"), [(["1.5", "2,5"], "number"), (["13/01/2024", "01/13/2024"], "date")]
)
def test_two_notations_in_one_column(texts, kind):
    with pytest.raises(CellError, match="notation"):
        read(texts, kind)


@given(st.integers(-(10**13), 10**13))
def test_any_amount_in_either_notation(cents):
    written = f"{cents / 100:,.2f}"
    assert read([written])[0] == [cents / 100]
    assert read([written.translate(str.maketrans(",.", ".,"))])[0] == [cents / 100]


@pytest.mark.parametrize(
    "written",
    [
        "2024-03-25 14:30",
        "2024-03-25T14:30:00Z",
        "2024-03-25T16:30:00.000+02:00",
        "2024-03-25 14:30:00 UTC",
        "2024/3/25 14:30",
        "25/03/2024 14:30:00",
        "3/25/24 2:30 PM",
        "25.03.2024 14:30",
        "25-Mar-24 14:30",
        "March 25th, 2024, 2:30pm",
        "Mon, 25 Mar 2024 14:30:00 GMT",
    ],
)
def test_dates(written):
    assert read([written], "date")[0] == [datetime(2024, 3, 25, 14, 30, tzinfo=UTC).timestamp()]


def test_durations():
    written = ["0:01", "12:15 am", "26:00:01.5", "2 days 01:00:00"]
    assert read(written, "duration")[0] == [60, 900, 93601.5, 176400]


@pytest.mark.parametrize("word", ["1.2.10", "10-19", "123-45-6789", "2024-02-30", "May", "3 of 10"])
def test_codes_are_neither_numbers_nor_dates(word):
    assert text.kind_of_text(word) == "category"


@given(st.text() | st.text("0123456789.,:/- e%$()amjn²٣", max_size=14))
def test_any_text_is_read_as_its_kind_or_is_ambiguous(word):
    kind = text.kind_of_text(word)
    if kind != "category":
        parse, notations = text._PARSERS[kind]
        assert any(isinstance(parse(word, notation), float) for notation in notations)
