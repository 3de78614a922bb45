"""Fits a `Model` to a table by a `Recipe`."""

from nnc.fitting.fit import Fitting, Goal, Outcome, fit_model

__all__ = ["Fitting", "Goal", "Outcome", "fit_model"]
