"""CSV output, with ISO 8601 timestamps and with text that a spreadsheet will not evaluate."""

import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

FORMULA_PREFIXES = ("=", "+", "-", "@", "\t", "\r")


def escape_formula(cell: object) -> str:
    """Return `cell` as text, prefixed with an apostrophe if a spreadsheet would parse it as a formula."""
    text = str(cell)
    return f"'{text}" if text.startswith(FORMULA_PREFIXES) else text


def format_iso_timestamps(index: pd.DatetimeIndex) -> list[str]:
    """Return the timezone-aware `index` as ISO 8601 strings with UTC offsets."""
    wall_times = index.tz_localize(None).to_numpy()
    minutes = (wall_times - index.tz_convert(None).to_numpy()) // np.timedelta64(1, "m")
    suffixes = {m: f"{'-' if m < 0 else '+'}{abs(m) // 60:02}:{abs(m) % 60:02}" for m in np.unique(minutes).tolist()}
    texts = np.datetime_as_string(wall_times, "s").tolist()
    return [text + suffixes[offset] for text, offset in zip(texts, minutes.tolist(), strict=True)]


def to_csv(table: pd.DataFrame) -> bytes:
    """Return `table` as UTF-8, without its index. For speed, each distinct timestamp or text is formatted once."""
    columns, needs_quotes = {}, False
    for name, values in table.items():
        if pd.api.types.is_numeric_dtype(values):
            columns[str(name)] = pa.array(values, from_pandas=True)
            continue
        codes, uniques = pd.factorize(values)
        has_timezone = isinstance(uniques, pd.DatetimeIndex) and uniques.tz
        labels = format_iso_timestamps(pd.DatetimeIndex(uniques)) if has_timezone else [*map(escape_formula, uniques)]
        needs_quotes |= any(character in "".join(labels) for character in ',"\r\n')
        columns[str(name)] = pa.array(labels, pa.string()).take(pa.array(codes, mask=codes < 0))
    output = io.BytesIO()
    header = pd.DataFrame(columns=[*map(escape_formula, columns)])
    output.write(header.to_csv(index=False, lineterminator="\n").encode())
    options = pyarrow.csv.WriteOptions(include_header=False, quoting_style="needed" if needs_quotes else "none")
    pyarrow.csv.write_csv(pa.table(columns), output, options)
    return output.getvalue()
