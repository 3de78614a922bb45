"""The pictures show the right numbers, for any model, and the user's text stays text."""

import io

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot, rc_context
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.colors import to_hex
from matplotlib.contour import ContourSet
from matplotlib.figure import Figure
from matplotlib.text import Text
from scipy import sparse
from support import data, random_network, run_python, whole_state

import nnc
from nnc import plot
from nnc.plot import style

XNOR = nnc.Network.from_theta([[[-30, 20, 20], [10, -20, -20]], [[-10, 20, 20]]])
POINTS = np.random.default_rng(0).uniform(-2, 2, (200, 2))
AWKWARD = ["$5 to $\\x{", "_%s {0}", '*/ "x\\', "a\\$b"]

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture
def ax():
    return Figure(figsize=(8, 6), layout="constrained").add_subplot()


@pytest.fixture(scope="module")
def table():
    """Awkward names, gaps, a date and a constant. The price and the plan decide the label."""
    random = np.random.default_rng(0)
    price, plan = random.uniform(0, 100, 600), random.choice(AWKWARD[2:], 600)
    y = np.where(price > np.where(plan == AWKWARD[2], 30, 70), *AWKWARD[:2])
    price[::50] = np.nan
    since = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.uniform(0, 900, 600), "D")
    X = pd.DataFrame({"since": since, "$cost^$": price, "year": 2024, "_plan\\": plan})
    model = nnc.MLPClassifier((12,), learning_rate_init=0.02, max_iter=40, random_state=0)
    return model.fit(X, y), X, y


def texts(ax):
    """Render, and return the text, having checked that none of the user's is a formula."""
    ax.figure.savefig(io.BytesIO(), format="raw", dpi=40)
    found = [text for text in ax.figure.findobj(Text) if text.get_visible()]
    for text in found:
        if "$" in text.get_text() and "mathdefault" not in text.get_text():
            assert not text.get_parse_math()
    return [text.get_text() for text in found]


def says(ax, words):
    return any(words in text for text in texts(ax))


def contour_lines(ax):
    sets = [c for c in ax.collections if isinstance(c, ContourSet) and not c.filled]
    return [contour.get_paths()[0].vertices for contour in sets]


def dots(ax):
    return [np.asarray(c.get_offsets()) for c in ax.collections if type(c) is PathCollection]


def tint_at(ax, place):
    """Return the colour of the region that holds a place."""
    sets = [c for c in ax.collections if isinstance(c, ContourSet) and c.filled]
    (region,) = (c for c in sets if c.get_paths()[0].contains_point(place))
    return to_hex(region.get_facecolor()[0]).upper()


PICTURES = {
    "decision_boundary": lambda m, X, y, **k: plot.decision_boundary(
        m, X, y, hidden_lines=True, **k
    ),
    "gradient_flow": plot.gradient_flow,
    "network": lambda model, X, y, **k: plot.network(model, X[:1], **k),
    "weights": lambda model, X, y, **k: plot.weights(model, **k),
}


@pytest.mark.parametrize("name", PICTURES)
def test_any_model_is_drawn_and_left_alone(name, table):
    X, y = data()
    net = random_network(dropout=0.5)
    before = whole_state(net)
    for case in (net, X, y), table, (table[0].model_, *table[1:]):
        ax = Figure().add_subplot()
        assert PICTURES[name](*case, ax=ax) is ax
        assert ax.has_data()
        assert texts(ax)
    assert whole_state(net) == before
    assert not pyplot.get_fignums()


@pytest.mark.parametrize("name", PICTURES)
def test_what_is_no_model_is_refused_before_a_figure_opens(name):
    with pytest.raises(nnc.InputError, match="not fitted"):
        PICTURES[name](nnc.MLPClassifier(), POINTS, POINTS[:, 0])
    with pytest.raises(nnc.InputTypeError, match="not list"):
        PICTURES[name]([], POINTS, POINTS[:, 0])
    with pytest.raises(nnc.InputTypeError, match="one matplotlib Axes"):
        PICTURES[name](XNOR, POINTS, POINTS[:, 0] > 0, ax=Figure().subplots(2))
    assert not pyplot.get_fignums()


def test_matplotlib_is_imported_on_first_use_and_named_if_absent():
    start = "import sys, nnc; assert 'matplotlib' not in sys.modules; "
    code = start + "print(len(nnc.plot.network(nnc.Network([2, 1])).figure.axes))"
    assert run_python(code, MPLBACKEND="agg").stdout.strip() == "1"
    absent = run_python(
        start + "sys.modules['matplotlib'] = None; from nnc import *; print(1); nnc.plot"
    )
    assert absent.stdout.strip() == "1"
    assert "pip install matplotlib" in absent.stderr


def test_users_text_stays_text(table):
    model, X, y = table
    history = nnc.Network([2, 1]).fit(POINTS, POINTS[:, 0], epochs=2)
    first, second, plan, _ = AWKWARD
    for draw, expected in [
        (lambda ax: plot.decision_boundary(model, X, y, ax=ax), [*AWKWARD, "$cost^$", "_plan\\"]),
        (
            lambda ax: plot.network(model, ax=ax),
            [second, f"_plan\\ = {plan}", "$cost^$ is missing"],
        ),
        (lambda ax: plot.weights(XNOR, inputs=AWKWARD[:2], units=AWKWARD[2:], ax=ax), AWKWARD),
        (lambda ax: plot.weights(XNOR, shape=(1, 2), units=AWKWARD[:2], ax=ax), AWKWARD[:2]),
        (lambda ax: plot.network(XNOR, inputs=["a\tb", "c\n"], ax=ax), ["a\\tb", "c\\n"]),
        (lambda ax: plot.history(history, label=second, ax=ax), [second]),
        (lambda ax: plot.gradient_flow(model, X, y, label=first, ax=ax), [f"{first}, weights"]),
    ]:
        assert set(expected) <= set(texts(draw(Figure().add_subplot())))


def test_lines_show_on_a_dark_background():
    with rc_context({"text.color": "white", "axes.facecolor": "black"}):
        ax = plot.decision_boundary(XNOR, POINTS, ax=Figure().add_subplot())
    lines = [c for c in ax.collections if isinstance(c, ContourSet) and not c.filled]
    assert {to_hex(line.get_edgecolor()[0]) for line in lines} == {"#ffffff"}


@pytest.mark.parametrize(
    ("value", "text"),
    [(-30, "−30"), (0.126, "0.13"), (-0.0, "0"), (9.99, "10"), (15000, "1.5e4"), (2e-7, "2e−7")],
)
def test_numbers_are_short(value, text):
    assert style.number(value) == text


class TestHistory:
    def test_curves_and_the_lowest_validation_loss(self, ax):
        history = nnc.History()
        history.loss, history.validation_loss = [9.0, 1.0, 0.1], [8.0, 2.0, 3.0]
        training, validation, lowest = plot.history(history, ax=ax).lines
        assert training.get_xydata().tolist() == [[0, 9], [1, 1], [2, 0.1]]
        assert validation.get_ydata().tolist() == [8, 2, 3]
        assert lowest.get_xydata().tolist() == [[1, 2]]
        assert ax.get_yscale() == "log"

    def test_a_second_fit_has_its_own_look_and_a_negative_loss_stays_in_view(self, ax):
        for label, loss in ("a", [100.0, 1.0]), ("b", [1.0, -2.0]):
            history = nnc.History()
            history.loss = loss
            plot.history(history, label=label, ax=ax)
        a, b = ax.lines
        assert a.get_color() != b.get_color()
        assert a.get_marker() != b.get_marker()
        assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b"]
        assert ax.get_ylim()[0] < -2

    def test_an_estimator_has_one_and_a_network_has_none(self, ax, table):
        assert plot.history(table[0], ax=ax).lines[0].get_ydata().tolist() == table[0].loss_curve_
        with pytest.raises(nnc.InputTypeError, match=r"what Network\.fit returned"):
            plot.history(XNOR)
        with pytest.raises(nnc.InputError, match="not fitted"):
            plot.history(nnc.MLPRegressor())
        with pytest.raises(nnc.InputError, match="empty"):
            plot.history(nnc.History())


class TestGradientFlow:
    def test_it_shows_each_layers_root_mean_square(self, ax):
        net, (X, y) = random_network(dtype="float64"), data()
        found = net.gradients(X, y, loss="absolute")
        lines = plot.gradient_flow(net, X, y, loss="absolute", ax=ax).lines
        for line, arrays in zip(lines, (found.weights, found.biases), strict=True):
            np.testing.assert_allclose(line.get_ydata(), [np.sqrt(np.mean(g**2)) for g in arrays])

    def test_a_model_is_differentiated_on_scaled_columns(self, ax):
        net, (X, y) = random_network(), data()
        model = nnc.Model.from_network(net, centre=1000, scale=50)
        plot.gradient_flow(net, X, y, ax=ax)
        plot.gradient_flow(model, 1000 + 50 * X, y, ax=ax)
        np.testing.assert_allclose(ax.lines[2].get_ydata(), ax.lines[0].get_ydata(), rtol=1e-4)

    def test_a_gradient_too_small_for_float32_is_in_view(self, ax):
        net = nnc.Network([4] * 100 + [3], activation="sigmoid", seed=0)
        first = plot.gradient_flow(net, *data(), ax=ax).lines[0].get_ydata()[0]
        assert 0 < ax.get_ylim()[0] < first < 1e-50

    def test_a_dead_layer_is_marked(self, ax):
        net = nnc.Network.from_weights([[[0, 0]], [[1]]], [[-1], [0]])
        plot.gradient_flow(net, POINTS, np.ones(200), ax=ax)
        marks = {line.get_label(): line.get_xdata().tolist() for line in ax.lines}
        assert (marks["weights: exactly 0"], marks["biases: exactly 0"]) == ([0, 1], [0])
        assert says(ax, "exactly 0")


class TestDecisionBoundary:
    def test_regions_have_the_colour_of_their_class(self, ax):
        net = nnc.Network.from_weights([[[1, 0], [0, 1], [-1, -1]]], [[0, 0, 0]], output="softmax")
        y = net.classify(POINTS)
        plot.decision_boundary(net, POINTS, np.eye(3)[y], classes=["a", "b", "c"], ax=ax)
        for index, place in enumerate([(1, 0), (0, 1), (-1, -1)]):
            assert tint_at(ax, place) == style.COLOURS[index]
            assert any(np.array_equal(drawn, POINTS[y == index]) for drawn in dots(ax))
        assert [text.get_text() for text in ax.get_legend().get_texts()] == ["a", "b", "c"]

    def test_lines_lie_where_z_is_zero_in_the_users_units(self, ax):
        net = nnc.Network.from_theta([[[1, 2, -3]], [[-5, 10]]])
        model = nnc.Model.from_network(net, centre=[1.7e9, 0], scale=[100, 1], labels=["n", "y"])
        plot.decision_boundary(model, POINTS * [100, 1] + [1.7e9, 0], hidden_lines=True, ax=ax)
        lines = contour_lines(ax)
        assert len(lines) == 3  # each class's edge, and the unit
        for line in lines:
            z = 1 + 2 * (line[:, 0] - 1.7e9) / 100 - 3 * line[:, 1]
            np.testing.assert_allclose(z, 0, atol=1e-3)

    @pytest.mark.parametrize("sign", [1, -1])
    def test_ticks_point_to_the_positive_side(self, ax, sign):
        net = nnc.Network.from_theta([[[0, 0, sign]], [[-1, 0]]])
        plot.decision_boundary(net, [[-1, -1], [1, 1]], hidden_lines=True, ax=ax)
        ax.figure.savefig(pixels := io.BytesIO(), format="raw", dpi="figure")
        red = np.frombuffer(pixels.getvalue(), np.uint8).reshape(600, 800, 4)[::-1, :, 0]
        x, y = ax.transData.transform((0, 0)).round().astype(int)
        above, below = (red[y + shift, x - 50 : x + 50].min() for shift in (3, -4))
        assert (above < below) == (sign > 0)

    def test_it_finds_the_two_columns_that_matter(self, ax):
        X = np.random.default_rng(0).normal(size=(300, 30))
        W = np.zeros((1, 30))
        W[0, [7, 22]] = 1
        plot.decision_boundary(nnc.Network.from_weights([W], [[0]], output="sigmoid"), X, ax=ax)
        assert (ax.get_xlabel(), ax.get_ylabel()) == ("x[7]", "x[22]")
        assert says(ax, "100% of the rows")

    def test_it_turns_to_principal_components_if_no_two_columns_tell(self, ax):
        random = np.random.default_rng(0)
        mixing = random.normal(size=(2, 50))
        net = random_network((50, 20, 6), output="softmax")
        plot.decision_boundary(net, POINTS @ mixing + 1, ax=ax)
        assert ax.get_xlabel() == "principal component 1"
        assert says(ax, "100% of the rows")  # the rows do lie in a plane

    def test_categories_dates_and_gaps(self, ax, table):
        model, X, y = table
        plot.decision_boundary(model, X, y, ax=ax)
        for level, plan in enumerate(label.get_text() for label in ax.get_yticklabels()):
            label = model.model_.predict({**X.iloc[1], "$cost^$": 50, "_plan\\": plan})
            assert tint_at(ax, (50, level)) == style.COLOURS[list(model.classes_).index(label)]
        assert says(ax, "588 of 600 rows")
        ax = plot.decision_boundary(model, X, y, columns=("since", 1), ax=Figure().add_subplot())
        assert "2021" in texts(ax)

    def test_a_regression_shows_its_values(self, ax):
        net = nnc.Network.from_weights([[[0, 5], [1, 0]]], [[0, 0]])
        plot.decision_boundary(net, POINTS, net.predict(POINTS), output=1, ax=ax)
        surface, rows = ax.collections
        np.testing.assert_allclose(rows.get_array(), POINTS[:, 0])
        low, high = surface.levels[2:4]
        assert surface.get_paths()[3].contains_point(((low + high) / 2, 1))

    def test_thirty_classes_each_have_their_own_look_and_name(self, ax):
        angles = np.arange(30) * 2 * np.pi / 30
        W = np.column_stack([np.cos(angles), np.sin(angles)])
        net = nnc.Network.from_weights([W], [np.zeros(30)], output="softmax")
        plot.decision_boundary(net, POINTS, net.classify(POINTS), ax=ax)
        keys = ax.get_legend().legend_handles
        assert len({(key.get_color(), key.get_marker()) for key in keys}) == 30
        assert [net.classify(text.get_position()) for text in ax.texts] == list(range(30))

    def test_a_sample_keeps_a_rare_class_and_an_outlier_squeezes_nothing(self, ax):
        X = np.random.default_rng(0).normal(size=(100_000, 2))
        X[0, 0] = 1e20
        plot.decision_boundary(XNOR, X, np.arange(len(X)) < 3, ax=ax)
        common, rare = map(len, dots(ax))
        assert (common < 2100, rare) == (True, 3)
        assert ax.get_xlim()[1] < 10
        assert says(ax, "of 100,000 rows")

    @pytest.mark.parametrize("wrap", [lambda net: net, nnc.Model.from_network])
    @pytest.mark.parametrize("convert", [sparse.coo_array, pd.DataFrame, np.ndarray.tolist])
    def test_any_kind_of_rows(self, ax, wrap, convert):
        plot.decision_boundary(wrap(XNOR), convert(POINTS), ax=ax)
        np.testing.assert_array_equal(dots(ax)[0], POINTS)

    def test_an_output_that_overflows_is_off_the_scale(self, ax):
        net = nnc.Network.from_weights([[[900, 0, 0]]], [[0]], output="exp")
        plot.decision_boundary(net, data(inputs=3)[0], np.linspace(0, 9, 50), ax=ax)
        assert ax.collections[0].get_paths()[-1].contains_point((1, 0))

    def test_one_row(self, ax):
        plot.decision_boundary(random_network(), np.ones((1, 4)), [2], ax=ax)
        assert dots(ax)[0].tolist() == [[1, 1]]

    @pytest.mark.parametrize(
        ("X", "options", "message"),
        [
            (POINTS[:0], {}, "no rows"),
            ([[0, 1], [np.nan, 1]], {}, "row 1"),
            (POINTS, {"y": [0, 1]}, "200 rows"),
            (POINTS, {"columns": (0, "age")}, "no column 'age'"),
            (POINTS, {"columns": (1, 1)}, "two different"),
            (POINTS, {"columns": "ab"}, "a pair"),
            (POINTS, {"classes": ["a"]}, "2 names, not 1"),
            (POINTS, {"output": 1}, "at most 0"),
        ],
    )
    def test_bad_input(self, X, options, message):
        with pytest.raises(nnc.InputError, match=message):
            plot.decision_boundary(XNOR, X, **options)

    def test_one_column_is_too_few(self):
        with pytest.raises(nnc.InputError, match="two columns"):
            plot.decision_boundary(nnc.Network([1, 1]), POINTS[:, :1])


class TestNetwork:
    def test_each_weight_is_written_on_its_own_line(self, ax):
        net = nnc.Network.from_theta([[[1, -2, 3], [4, 5, -6]]])
        (lines,) = (c for c in plot.network(net, ax=ax).collections if type(c) is LineCollection)
        written = {}
        for (start, end), colour in zip(lines.get_segments(), lines.get_colors(), strict=True):
            place = start + (end - start) / 3
            (text,) = (t.get_text() for t in ax.texts if np.allclose(t.get_position(), place))
            written[-end[1], -start[1]] = value = int(text.replace("−", "-"))
            assert to_hex(colour).upper() == (style.POSITIVE if value > 0 else style.NEGATIVE)
        assert [written[key] for key in sorted(written)] == [1, -2, 3, 4, 5, -6]

    def test_a_models_row_is_scaled(self, ax):
        net = nnc.Network.from_weights([[[2, 1]]], [[0.25]])
        model = nnc.Model.from_network(net, names=["a", "b"], centre=[10, 20], scale=[2, 4])
        assert {"1.5", "−0.5", "2.8"} <= set(texts(plot.network(model, {"b": 18, "a": 13}, ax=ax)))

    def test_a_large_network_shows_the_winner_and_says_what_it_omits(self, ax):
        net, row = nnc.Network([784, 512, 256, 30], output="softmax", seed=0), np.ones(784)
        drawn = texts(plot.network(net, row, ax=ax))
        assert {f"ŷ[{net.classify(row)}]", "relu\n10 of 512", "softmax\n10 of 30"} <= set(drawn)

    def test_a_deep_network_shows_its_ends(self, ax):
        assert says(plot.network(nnc.Network([2] * 1000), ax=ax), "990\nmore")

    def test_bad_input(self):
        with pytest.raises(nnc.InputError, match="one row"):
            plot.network(XNOR, POINTS)
        with pytest.raises(nnc.InputError, match="member must be at most 0"):
            plot.network(XNOR, member=1)


class TestWeights:
    def test_images_are_the_strongest_units_on_a_scale_centred_at_zero(self, ax):
        W = np.arange(64.0) * np.array([[0.1], [-2], [0.2]])
        net = nnc.Network.from_weights([W], [np.zeros(3)])
        (image,) = plot.weights(net, max_units=1, ax=ax).images
        np.testing.assert_array_equal(image.get_array()[-8:], W[1].reshape(8, 8))
        assert image.get_clim() == (-126, 126)
        assert says(ax, "1 of 3 units")

    @pytest.mark.parametrize("options", [{"shape": (64,)}, {"inputs": map(chr, range(60, 124))}])
    def test_inputs_that_are_no_image_make_a_matrix(self, ax, options):
        assert says(plot.weights(nnc.Network([64, 3]), ax=ax, **options), "40 of 64 inputs")

    def test_embedded_pixels_still_make_images(self, ax):
        X, y = data(inputs=64, outputs=1)
        model = nnc.MLPRegressor(max_iter=1, random_state=0).fit(X, y[:, 0]).model_
        assert all(column.embedded for column in model.columns)
        own = model.architecture.split(model.members[0])[0][0][:, :: model.columns[0].input.width]
        (image,) = plot.weights(model, max_units=1, ax=ax).images
        strongest = own[np.linalg.norm(own, axis=1).argmax()]
        np.testing.assert_array_equal(image.get_array()[-8:].ravel(), strongest)

    def test_a_constant_column_shows_no_weights(self, ax, table):
        (image,) = plot.weights(table[0], ax=ax).images
        names = [label.get_text() for label in ax.get_yticklabels()]
        assert [
            name for name, row in zip(names, image.get_array(), strict=True) if not row.any()
        ] == ["year"]

    def test_the_member_of_an_ensemble_is_named(self, ax):
        one = nnc.Model.from_network(XNOR)
        two = nnc.Model(one.columns, one.target, one.architecture, [*one.members, -one.members[0]])
        (image,) = plot.weights(two, member=1, ax=ax).images
        np.testing.assert_array_equal(image.get_array(), -XNOR.weights[0].T)
        assert says(ax, "member 1 of an ensemble of 2")

    def test_a_wrong_shape(self):
        with pytest.raises(nnc.InputError, match="holds 6 values, not the 2 inputs"):
            plot.weights(XNOR, shape=(2, 3))
