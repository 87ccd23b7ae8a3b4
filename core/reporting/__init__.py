"""Text, charts, the digest, slides and the monthly report, rendered from facts."""
