"""A table as users really have it gives the result of a clean one, or a message that says why."""

import io
import unicodedata
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from frames import fit, houses, r2
from numpy.testing import assert_allclose, assert_array_equal
from pyarrow import csv
from support import assert_same_in_any_batch

from nnc import TableError, TableWarning
from nnc.tables import detect, sources

X, Y = houses()
CLEAN = fit(X, Y)
EXPECTED = CLEAN.predict(X)
GAPPY = X.astype({"rooms": float, "garden": float}).mask(
    np.random.default_rng(1).random(X.shape) < 0.1
)


def changed(name, change):
    return X.assign(**{name: [change(value) for value in X[name]]})


def every_third(name, change):
    return X.assign(**{name: [v if i % 3 else change(v) for i, v in enumerate(X[name])]})


def as_csv(frame, **options):
    return io.BytesIO(frame.to_csv(index=False, **options).encode())


def through_excel(frame):
    file = io.BytesIO()
    frame.to_excel(file, index=False)
    return pd.read_excel(file)


def european(number):
    return f"{number:,.2f}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "Polars": lambda: pl.from_pandas(X),
    "Arrow": lambda: pa.Table.from_pandas(X),
    "Arrow in chunks": lambda: pa.concat_tables(map(pa.Table.from_pandas, (X[:70], X[70:]))),
    "nullable": X.convert_dtypes,
    "backed by Arrow": lambda: X.convert_dtypes(dtype_backend="pyarrow"),
    "objects": lambda: X.astype(object),
    "all text": lambda: X.astype(str),
    "dict of columns": lambda: X.to_dict("list"),
    "list of dicts": lambda: X.to_dict("records"),
    "structured array": lambda: X.to_records(index=False),
    "pandas' CSV": lambda: pd.read_csv(as_csv(X)),
    "Polars' CSV": lambda: pl.read_csv(as_csv(X)),
    "Polars' CSV as text": lambda: pl.read_csv(as_csv(X), infer_schema=False),
    "Arrow's CSV": lambda: csv.read_csv(as_csv(X)),
    "European CSV": lambda: pd.read_csv(
        as_csv(X, sep=";", decimal=",", date_format="%d.%m.%Y"), sep=";"
    ),
    "Excel": lambda: through_excel(X),
    "Excel with some text": lambda: through_excel(every_third("income", "${:,.2f}".format)),
    "categorical": lambda: X.astype({"city": pd.CategoricalDtype(["x", *X.city.unique()])}),
    "Polars' categorical": lambda: pl.from_pandas(X).cast({"city": pl.Categorical}),
    "Arrow's dictionary": lambda: pa.Table.from_pandas(X.astype({"city": "category"})),
    "thousands": lambda: changed("income", "{:,.2f}".format),
    "decimal commas": lambda: changed("income", european),
    "decimals": lambda: changed("income", lambda v: Decimal(f"{v:.2f}")),
    "Polars' decimals": lambda: pl.from_pandas(changed("income", lambda v: Decimal(f"{v:.2f}"))),
    "padded": lambda: every_third("city", lambda v: f" {v.replace(' ', chr(160))}\t"),
    "shouted": lambda: every_third("city", str.upper),
    "decomposed accents": lambda: every_third("city", lambda v: unicodedata.normalize("NFD", v)),
    "TRUE": lambda: changed("garden", lambda v: str(v).upper()),
    "zeros and ones": lambda: X.astype({"garden": int}),
    "American dates": lambda: changed("sold", lambda v: v.strftime("%m/%d/%Y")),
    "British dates": lambda: changed("sold", lambda v: v.strftime("%d/%m/%y")),
    "date objects": lambda: changed("sold", lambda v: v.date()),
    "Arrow's dates": lambda: X.astype({"sold": "date32[pyarrow]"}),
    "nanoseconds": lambda: X.astype({"sold": "datetime64[ns]"}),
    "time zone": lambda: changed("sold", lambda v: v.tz_localize("UTC").tz_convert("Asia/Tokyo")),
    "Polars' time zone": lambda: pl.from_pandas(FORMS["time zone"]()),
    "Arrow's time zone": lambda: pa.Table.from_pandas(FORMS["time zone"]()),
    "untidy headers": lambda: X.rename(columns=lambda name: f"\ufeff {name.title()} "),
    "another index": lambda: X.set_axis(np.arange(len(X))[::-1]),
}


@pytest.mark.parametrize("form", FORMS)
def test_same_result_as_the_clean_frame(form):
    frame = FORMS[form]()
    assert_array_equal(CLEAN.predict(frame), EXPECTED)
    model = fit(frame, Y)
    assert_array_equal(model.predict(frame), EXPECTED)
    assert_array_equal(model.predict(X), EXPECTED)
    one = {k: v[:1] for k, v in frame.items()} if isinstance(frame, dict) else frame[:1]
    assert_same_in_any_batch(model.predict(one), EXPECTED[:1])


def test_the_clean_frame_is_learned():
    assert r2(CLEAN, *houses(seed=1)) > 0.97
    kinds = [column.kind for column in CLEAN.columns]
    assert kinds == ["category", "number", "number", "boolean", "date"]


@pytest.mark.parametrize("form", ["pandas' CSV", "Polars", "Arrow in chunks", "objects"])
def test_blocks_of_rows_change_nothing(form, monkeypatch):
    monkeypatch.setattr(sources, "_BLOCK_CELLS", 1)
    frame = FORMS[form]()
    assert_allclose(fit(frame, Y).predict(frame), EXPECTED, rtol=1e-6)


def with_gaps_as(mark):
    frame = GAPPY.astype(object)
    return frame.mask(frame.isna(), mark) if mark is not None else frame.where(frame.notna(), None)


GAPS = {
    "None": lambda: with_gaps_as(None),
    "NA": lambda: with_gaps_as(pd.NA),
    "NaT": lambda: with_gaps_as(pd.NaT),
    "blank": lambda: with_gaps_as(" "),
    "nullable": lambda: GAPPY.astype({"rooms": "Int8", "garden": "boolean", "city": "string"}),
    # A copy, because pandas 3.0 overwrites NaT in the frame that it converts.
    "backed by Arrow": lambda: GAPS["nullable"]().copy().convert_dtypes(dtype_backend="pyarrow"),
    "Polars": lambda: pl.from_pandas(GAPS["nullable"]()),
    "Arrow": lambda: pa.Table.from_pandas(GAPS["nullable"]()),
    "pandas' CSV": lambda: pd.read_csv(as_csv(GAPS["nullable"]())),
    "Polars' CSV": lambda: pl.read_csv(as_csv(GAPS["nullable"]())),
}


@pytest.mark.parametrize("form", GAPS)
def test_every_kind_of_gap_means_missing(form):
    frame = GAPS[form]()
    assert_array_equal(fit(frame, Y).predict(frame), fit(GAPPY, Y).predict(GAPPY))
    expected = CLEAN.predict(GAPPY)  # which met no gap in training
    assert np.isfinite(expected).all()
    assert_array_equal(CLEAN.predict(frame), expected)
    assert_same_in_any_batch([CLEAN.predict(frame[i : i + 1])[0] for i in range(30)], expected[:30])


@pytest.mark.parametrize("mark", ["n/a", "?", "-", "NULL"])
def test_a_usual_mark_among_numbers_is_missing_and_is_reported(mark):
    marked = X.assign(income=with_gaps_as(mark).income.astype(str))
    with pytest.warns(TableWarning, match=f"'income' has '[{mark[0]}].* missing"):
        model = fit(marked, Y)
    clean = X.assign(income=GAPPY.income)
    assert_array_equal(model.predict(marked), fit(clean, Y).predict(clean))


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
@pytest.mark.parametrize("name", ["income", "rooms", "sold"])
def test_a_stray_word_is_named(read, name):
    frame = X.astype(str)
    frame.loc[17, name] = "oops"
    frame = read(as_csv(frame))
    with pytest.raises(TableError, match=f"'{name}' has 'oops', which is not a"):
        fit(frame, Y)
    with pytest.raises(TableError, match=f"'{name}' has 'oops' in row 17"):
        CLEAN.predict(frame)
    with pytest.raises(TableError, match=f"'{name}' has 'oops'"):
        CLEAN.predict(frame[17:18])


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("income", lambda v: "unknown" if v > 60_000 else v, "'unknown', which is not a number"),
        ("income", "{} kg".format, "kg', which is a number with a unit"),
        ("income", lambda v: f"{1 + v / 1000:.3f}".replace(".", ","), "ambiguous"),
        ("sold", lambda v: v.replace(day=v.day % 12 + 1).strftime("%d/%m/%Y"), "ambiguous"),
        ("sold", lambda v: f"{v.day} janvier {v.year}", "date in an unknown form"),
        ("city", lambda v: [v], "not one value"),
    ],
)
def test_what_cannot_be_read_is_named(name, change, message):
    with pytest.raises(TableError, match=f"'{name}' has .*{message}"):
        fit(changed(name, change), Y)


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("sold", 45123, "45123.* not a date"),
        ("income", pd.Timestamp("2020-01-01"), "2020.* not a number"),
        ("city", 2, "2.* not text"),
        ("garden", "perhaps", "'perhaps'.* not a boolean"),
    ],
)
@pytest.mark.parametrize("rows", [1, 5])
def test_a_column_of_another_kind_than_in_training(name, value, message, rows):
    with pytest.raises(TableError, match=f"'{name}' has .*{message}"):
        CLEAN.predict(X[:rows].assign(**{name: value}))


def test_numbers_beside_common_words_are_categories():
    frame = changed("rooms", lambda v: "5 or more" if v == 5 else str(v))
    model = fit(frame, Y)
    assert model.columns[2].categories == ("1", "2", "3", "4", "5 or more")
    few = X.rooms < 5  # a file with only these rows is read as integers
    assert_array_equal(model.predict(X[few]), model.predict(frame[few]))


def test_integer_categories_survive_floats_text_and_arrays():
    frame = pd.DataFrame({"zip": pd.Categorical(X.rooms * 1000), "income": X.income})
    model = fit(frame, Y)
    assert model.columns[0].categories == ("1000", "2000", "3000", "4000", "5000")
    expected, plain = model.predict(frame), frame.astype({"zip": float})
    padded = frame.assign(zip=[f"{code:05}" for code in frame.zip])
    for same in (plain, plain.astype(str), padded, plain.to_numpy(), pl.from_pandas(plain)):
        assert_array_equal(model.predict(same), expected)
    assert model.predict(plain.to_numpy()[3]) == expected[3]
    assert fit(pa.Table.from_pandas(frame), Y).columns == model.columns


def test_codes_that_differ_only_in_case_stay_apart():
    genotypes = pd.DataFrame({"gene": np.tile(["AA", "Aa", "aa"], 60)})
    with pytest.warns(TableWarning, match="'gene' has both 'AA' and 'Aa'"):
        model = fit(genotypes, np.tile([0, 1, 2], 60))
    assert_allclose(model.predict(genotypes[:3]), [0, 1, 2], atol=0.05)


def test_an_unseen_category_counts_as_missing():
    unseen = CLEAN.predict(X.assign(city="Oslo"))
    assert_array_equal(unseen, CLEAN.predict(X.assign(city=None)))
    assert abs(unseen.mean() - Y.mean()) < 0.5 * Y.std()


@pytest.mark.parametrize("useless", [np.nan, None, "", [f"id-{i}" for i in range(len(X))]])
def test_a_column_with_nothing_to_learn_changes_nothing(useless):
    model = fit(X.assign(extra=useless)[["extra", *X]], Y)
    assert model.columns[0].kind == "ignored"
    for frame in (X, X.assign(extra=1e9), X.assign(extra="text")):
        assert_allclose(model.predict(frame), EXPECTED, rtol=1e-4)


def test_only_identifiers():
    with pytest.raises(TableError, match=r"nothing to learn from.*separator"):
        fit(pd.read_csv(as_csv(X, sep=";")), Y)


def test_categories_are_bounded(monkeypatch):
    monkeypatch.setattr(detect, "_MAX_TALLY", 2000)
    monkeypatch.setattr(sources, "_BLOCK_CELLS", 8000)
    names = [f"user{i // 2}x" if i % 10 else "guest" for i in range(30_000)]
    table = sources.open_table({"name": names})
    assert len(detect._tally(table, table.source(0), None)) <= 4000
    [column] = detect.detect_columns(table)
    assert len(column.categories) == detect.MAX_CATEGORIES
    assert "guest" in column.categories


@pytest.mark.parametrize("read", [pd.read_csv, pl.read_csv])
def test_empty_rows_are_left_out(read):
    lines = X.assign(y=Y).to_csv(index=False).splitlines()
    frame = read(io.BytesIO("\n".join([*lines[:9], ",,,,,", *lines[9:], ",,,,,"]).encode()))
    assert_allclose(fit(frame[list(X)], frame["y"]).predict(X), EXPECTED, rtol=1e-6)


def test_a_row_with_values_but_no_target():
    with pytest.raises(TableError, match=r"y is missing \(NaN\) in row 3"):
        fit(X, Y.mask(Y.index == 3))


def test_targets_as_text():
    assert_allclose(fit(X, Y.map("${:,.2f}".format)).predict(X), EXPECTED, rtol=1e-6)
    with pytest.raises(TableError, match="y has 'sold out'"):
        fit(X, ["sold out", *Y[1:]])


@pytest.mark.parametrize("names", [list(X), [4, 0, 3, 1, 2], [("a", i) for i in range(5)]])
def test_columns_are_matched_by_name(names):
    frame = X.set_axis(names, axis=1)
    model = fit(frame, Y)
    assert_array_equal(model.predict(frame.iloc[:, ::-1].assign(other=1)), EXPECTED)
    assert_same_in_any_batch(model.predict(frame.iloc[:1, ::-1]), EXPECTED[:1])
    assert_array_equal(model.predict(frame.to_numpy()), EXPECTED)
    with pytest.raises(TableError, match="lacks the column") as error:
        model.predict(frame.iloc[:, 1:])
    assert str(names[0]) in str(error.value).partition("which")[0]


def test_a_name_used_twice():
    with pytest.raises(TableError, match="More than one column is named 'rooms'"):
        fit(pd.concat([X, X.rooms], axis=1), Y)


def test_a_lazy_frame():
    with pytest.raises(TypeError, match="Collect"):
        CLEAN.predict(pl.from_pandas(X).lazy())


def test_durations():
    waits = pd.to_timedelta(X.rooms * 1000, "s")
    model = fit(X.assign(rooms=waits), Y)
    assert (model.columns[2].kind, model.columns[2].centre) == ("duration", 3000)
    clock = (pd.Timestamp(0) + waits).dt.time
    for same in (waits.astype(str), waits.astype(object), clock, clock.astype(str)):
        assert_allclose(model.predict(X.assign(rooms=same)), EXPECTED, rtol=1e-6)
    assert_allclose(model.predict(pl.from_pandas(X.assign(rooms=waits))), EXPECTED, rtol=1e-6)


def test_the_frame_is_left_as_it_was():
    frame = GAPPY.copy()
    fit(frame, Y).predict(frame)
    pd.testing.assert_frame_equal(frame, GAPPY)


@pytest.mark.parametrize("dtype", [pl.Int128, pl.UInt128])
def test_integers_wider_than_numpy_has(dtype):
    source, _ = sources.open_column(pl.Series([1, None, 2**100], dtype=dtype))
    assert_array_equal(source.numbers(slice(0, 3)), [1, np.nan, 2.0**100])


@pytest.mark.parametrize("count", [0, 1, 255, 256, 257, 70_000])
@pytest.mark.parametrize("gaps", [0, 2])
@pytest.mark.parametrize("kind", ["text", "categorical", "enum"])
def test_polars_codes_give_back_the_text(kind, gaps, count):
    words = [f"w{i}" for i in range(count)]
    cells = [None] * gaps + words[::-1] + words[:3]
    dtype = {"text": pl.String, "categorical": pl.Categorical, "enum": pl.Enum(["rare", *words])}
    source, rows = sources.open_column(pl.Series(cells, dtype=dtype[kind]))
    codes, values = source.distinct(slice(rows))
    assert [values[code] for code in codes] == cells
    assert "rare" not in values
