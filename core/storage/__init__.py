"""The SQLite file of a workspace: rows in, domain values out."""
