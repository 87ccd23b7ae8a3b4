"""The dashboard's pages: layout only."""
