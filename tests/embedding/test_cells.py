"""C reads a cell's text as Python does, or refuses it. It never reads something else."""

import locale
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from library import BAD_TEXT, StatusError
from numpy.testing import assert_allclose, assert_equal
from subjects import run, tool

import nnc
from nnc.tables import text
from nnc.tables.columns import Column, inputs_of
from nnc.tables.targets import Target

NAMES = ("New York", "aa", "Aa", "3", "-4", "1.5", "NA", "12345678901234567", "Zürich")
COLUMNS = {
    "number": Column(),
    "point": Column(notation=text.POINT),
    "comma": Column(notation=text.COMMA),
    "boolean": Column(kind="boolean"),
    "date": Column(kind="date"),
    "day": Column(kind="date", notation=text.DAY_FIRST),
    "month": Column(kind="date", notation=text.MONTH_FIRST),
    "duration": Column(kind="duration"),
    "category": Column(kind="category", categories=NAMES, aliases=(("Zuerich", 8),)),
    "ignored": Column(kind="ignored"),
}
GAPS = ["", "  ", "NA", "n/a", "NaN", "NaT", "null", "None", "?", "-", ".", "\\N", "#N/A", "—"]
READ = {
    "number": [
        "0", "-0.0", " +12\r", ".5", "5.", "1E-3", "2e+22", "1e-400", "0e999999999", "true",
        "$20", "-€3.5", "$-3", "7 €", "15%", "0.1" + "7" * 400, "9" * 300, "1.234", *GAPS,
    ],
    "point": ["1,234", "-12,345,678.9", "1234.5"],
    "comma": ["1,5", "1.234", "1.234.567,89 €", ",5", "1,5e3"],
    "boolean": ["True", "FALSE", "yes", "No", "y", "N", "t", "f", "1", "0.0", *GAPS],
    "date": [
        "2024-02-29", "1969-12-31 23:59:59", "0001-01-01", "2024/1/5", "31.01.2024",
        "2000-03-01T09:30Z", "2024-01-31T09:30:00.5+01:00", "1900-03-01 09:30:00-0530",
        "2024-01-31 09:30:00 UTC", *GAPS,
    ],
    "day": ["01/02/2024", "1-2-2024 9:30 PM", "2024-01-02"],
    "month": ["01/02/2024", "12/31/1999, 12:05 am", "01.02.2024"],
    "duration": [
        "1:30", "100:00:15.25", "9:30 pm", "2 days 01:30:00", "-1 days +23:00:00",
        "1 day, 0:00:01",
    ],
    "category": [
        *NAMES, " new\t york ", "AA", " Aa", "3.0", "03", "-4.0", "1.50", "na", "zuerich", "ZÜRICH",
        "zürich", "12345678901234567.0", "12345678901234568", "NewYork",
        "Zu\u0308rich", " ZÜRICH ", "Paris", *GAPS,
    ],
    "ignored": ["12", "anything"],
}  # fmt: skip
REFUSED = {
    "number": ["abc", "1,234", "1e", "1e999", "inf", "--1", "1 2", "0x10", "yes", "$", "1e3%"],
    "point": ["1,23", "1234,567", "0,123", "1.234,5"],
    "comma": ["1.5", "1,234.5"],
    "boolean": ["maybe", "tr"],
    "date": [
        "2023-02-29", "1900-02-29", "2024-13-01", "2024-01-00", "01/02/2024", "1.2.10",
        "2024-01/02", "2024-01-31T", "2024-01-31 25:00", "2024-01-31 09:30+24:00", "1700000000",
        "2024",
    ],
    "month": ["31/01/2024"],
    "duration": ["90", "1:60", "1:5", "1:30:", "1:30:00.", "-1:30", "2 days"],
}  # fmt: skip


@pytest.fixture(scope="module")
def readers(library, tmp_path_factory):
    """Two functions of a column's name and some text: C's and Python's."""
    path, columns = tmp_path_factory.mktemp("cells") / "model", [*COLUMNS.values()]
    inputs = inputs_of(columns)
    layers = nnc.Network([sum(i.width for i in inputs), 1]).architecture._replace(inputs=inputs)
    target = Target("regression", (1.0,), (0.0,))
    model = nnc.Model(columns, target, layers, [np.zeros(layers.parameter_count)])
    model.save(path)
    loaded, place = library.load(path), [*COLUMNS].index
    return (
        lambda name, cell: loaded.read(place(name), cell),
        lambda name, cell: model.encode([cell if n == name else None for n in COLUMNS])[
            place(name)
        ],
    )


@pytest.mark.parametrize("name", READ)
def test_the_usual_forms(readers, name):
    in_c, in_python = readers
    for cell in (*READ[name], None):
        assert_allclose(in_c(name, cell), in_python(name, cell), rtol=1e-15, err_msg=repr(cell))


def test_a_locale_with_a_decimal_comma_changes_nothing(readers, tmp_path, monkeypatch):
    if not Path("/usr/share/i18n/locales/de_DE").exists():
        pytest.skip("the source of a German locale is not installed")
    run(tool("localedef"), "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "comma_locale")
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    net = nnc.Network.from_weights([[[2e-7, 1.5]]], [[1234.5]])

    def results():
        nnc.export_c(net, tmp_path), net.save(tmp_path / "net")
        files = [(tmp_path / name).read_bytes() for name in ("m.c", "net")]
        return files, [read("number", "1.5e-7") for read in readers]

    expected, usual = results(), locale.setlocale(locale.LC_NUMERIC)
    try:
        locale.setlocale(locale.LC_NUMERIC, "comma_locale")
        assert locale.localeconv()["decimal_point"] == ","
        assert results() == expected
    finally:
        locale.setlocale(locale.LC_NUMERIC, usual)


@pytest.mark.parametrize(("name", "cell"), [(n, cell) for n in REFUSED for cell in REFUSED[n]])
def test_other_text_is_refused(readers, name, cell):
    with pytest.raises(StatusError, match=str(BAD_TEXT)):
        readers[0](name, cell)


def test_numbers_are_rounded_as_python_rounds_them(readers):
    random = np.random.default_rng(0)
    doubles = random.integers(2**52, 2047 * 2**52, 5000).view(np.float64).tolist()
    digits, powers = (
        random.integers(10**19, size=5000, dtype="u8"),
        random.integers(-300, 280, 5000),
    )
    ties = ["9007199254740993", "9007199254740995", "4503599627370496.5", "1e23", "5e-324"]
    for cell in (*map(repr, doubles), *map("{}e{}".format, digits, powers, strict=True), *ties):
        assert readers[0]("number", cell) == float(cell), cell


@given(st.datetimes(), st.integers(-1439, 1439))
def test_any_moment(readers, moment, minutes):
    moment = moment.replace(tzinfo=timezone(timedelta(minutes=minutes)))
    expected = (moment - datetime.fromisoformat("1970-01-01T00:00Z")).total_seconds()
    assert readers[0]("date", moment.isoformat()) == pytest.approx(expected, rel=3e-16, abs=1e-10)


@settings(max_examples=400)
@given(st.data())
def test_where_both_read_a_mangled_cell_they_agree(readers, data):
    name = data.draw(st.sampled_from([*READ]))
    cell = data.draw(st.sampled_from(READ[name]))
    place, cut = data.draw(st.integers(0, len(cell))), data.draw(st.integers(0, 2))
    cell = cell[:place] + data.draw(st.text("0129 .,:-+/e", max_size=2)) + cell[place + cut :]
    try:
        found, expected = (read(name, cell) for read in readers)
    except StatusError, nnc.TableError:
        return
    if name == "category":
        assert_equal(found, expected)
    assert_allclose(found, expected, rtol=2e-15, atol=1e-300)
