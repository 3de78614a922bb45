"""scikit-learn's own checks of what an estimator must do."""

import pytest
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
