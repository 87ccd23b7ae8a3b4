"""A meter's rows as its files wrote them. Readings are derived from all of them, so pieces give the same as a whole."""
