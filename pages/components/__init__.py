"""Widgets and layout that the pages are built from."""
