"""scikit-learn estimators."""

try:
    import sklearn  # noqa: F401
except ImportError as error:
    raise ImportError(
        "MLPClassifier and MLPRegressor need scikit-learn: pip install scikit-learn. "
        "nnc.fit_model fits a table without it."
    ) from error

from nnc.estimators.classifier import MLPClassifier
from nnc.estimators.regressor import MLPRegressor

__all__ = ["MLPClassifier", "MLPRegressor"]
