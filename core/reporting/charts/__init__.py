"""Plotly figures for the dashboard, and SVG charts for files, in one theme."""
