"""scikit-learn's own checks of what an estimator must do."""

import pytest
from sklearn.base import clone
from sklearn.utils import estimator_checks

from nnc import MLPClassifier, MLPRegressor, info

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

REASON = "a weight of 2 and a repeated row fall into different batches"
EXPECTED_FAILURES = {
    "check_sample_weight_equivalence_on_dense_data": REASON,
    "check_sample_weight_equivalence_on_sparse_data": REASON,
}
if info()["backend"] == "reference":
    EXPECTED_FAILURES |= dict.fromkeys(
        ("check_methods_sample_order_invariance", "check_methods_subset_invariance"),
        "BLAS rounds a row's float32 sums by its place in the batch",
    )


@estimator_checks.parametrize_with_checks(
    [
        MLPClassifier(),
        MLPRegressor(),
        MLPClassifier(hidden_layer_sizes=20),
        MLPRegressor(hidden_layer_sizes=20),
    ],
    expected_failed_checks=lambda estimator: EXPECTED_FAILURES,
)
def test_scikit_learn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("base", [MLPClassifier, MLPRegressor])
def test_a_subclass_may_have_parameters_of_its_own(base):
    class Narrow(base):
        def __init__(self, note="", max_iter=1):
            super().__init__(hidden_layer_sizes=3, max_iter=max_iter)
            self.note = note

    fitted = clone(Narrow("mine", 2)).fit([[0.0], [1.0], [2.0], [3.0]], [0, 0, 1, 1])
    assert fitted.get_params() == {"note": "mine", "max_iter": 2}
    assert (fitted.coefs_[0].shape, fitted.n_iter_) == ((1, 3), 2)
