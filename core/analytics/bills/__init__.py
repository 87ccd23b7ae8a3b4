"""The review of bills: against the weather, against the readings, and for gaps and overlaps."""
