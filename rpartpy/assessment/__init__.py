"""Judging a model: importance, residuals, held-out predictions, and the estimates in its leaves.

Here too are `check_method`, and two tools for ordinal responses.
"""
