"""Checks that users can run on their own network and data. See `docs/verification.md`."""

from nnc.verification.differences import check_gradients
from nnc.verification.engines import verify
from nnc.verification.report import Check, Report

__all__ = ["Check", "Report", "check_gradients", "verify"]
