"""Regressors, the two presets, and prediction intervals."""
