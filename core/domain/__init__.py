"""Immutable, validated values. No module here performs I/O."""
