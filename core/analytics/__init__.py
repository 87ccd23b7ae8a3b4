"""Figures about usage, waste and fixes, as pure functions of domain values."""
