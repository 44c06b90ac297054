"""Dividing a prediction among the predictors, by Shapley's values."""
