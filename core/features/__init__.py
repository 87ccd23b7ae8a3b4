"""Feature matrices from a meter's history, or from any table."""
