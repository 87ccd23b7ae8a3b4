"""Faults that need no classifier, and the merging of their incidents with the classifier's."""
