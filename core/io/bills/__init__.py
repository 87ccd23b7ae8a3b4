"""From the bills that readers return to billed meters, and back to CSV."""
