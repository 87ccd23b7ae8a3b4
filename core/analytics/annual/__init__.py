"""A year against its budget and against the year before."""
