"""Infer the layout of an ordinary table of readings. `reader.read_tables` is the entry point.

1. `sheet_formats` decodes a file into sheets of text cells.
2. `reshaping` converts transposed and side-by-side layouts to one timestamp column.
3. `table_detection` and `blocks` separate headers and notes from data rows.
4. `time_columns`, `day_rows`, `column_roles` and `row_groups` assign a role to each column and a meter to each row.
5. `reader` yields one channel per meter.

A table whose rows are weeks apart goes to `bill_table` after step 3, by way of `month_cells` if it names months.
"""
