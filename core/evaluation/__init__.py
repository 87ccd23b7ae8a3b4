"""Model evaluation for a meter or a table: metrics, diagnostics, comparisons, forecasts and fault injection."""
