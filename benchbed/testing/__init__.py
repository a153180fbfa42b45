"""The contract tests behind `benchbed check`, for a plugin's own test suite to call too."""

from benchbed.testing.contract import Case, Verdict, cases, check

__all__ = ["Case", "Verdict", "cases", "check"]
