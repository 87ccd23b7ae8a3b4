"""The table of buildings: `table` formats it, `files` reads it from a spreadsheet, and `rows` applies it."""
