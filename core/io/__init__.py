"""Files and services, to and from domain values."""
