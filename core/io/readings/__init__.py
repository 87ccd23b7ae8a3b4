"""From channels to meters, in the same way for every format: timeline, conversion, merge, quality."""
