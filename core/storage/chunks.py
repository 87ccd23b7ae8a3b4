"""A meter's time series in chunks of fixed duration, so that reading or writing a range costs only its own length.

A table of chunks has the columns `site_id`, `meter`, `chunk` and `content`. Its series has the column `time_s`.
"""

from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa

from .database import SiteTransaction

CHUNK_S = 96 * 86400
"""Part of the stored format."""
_MAX_TIME_S = 2**62
_WRITE_OPTIONS = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
_READ_OPTIONS = pa.ipc.IpcReadOptions(use_threads=False)
_WHERE_METER = "WHERE site_id = :site_id AND meter = :meter"

Columns = dict[str, np.ndarray]


def read_chunks(
    transaction: SiteTransaction, table: str, meter: str, start_s: int | None = None, end_s: int | None = None
) -> Columns:
    """Return the rows from `start_s` to before `end_s`, or no columns. Those of one chunk keep their order."""
    start_s, end_s = -_MAX_TIME_S if start_s is None else start_s, _MAX_TIME_S if end_s is None else end_s
    query = f"SELECT content FROM {table} {_WHERE_METER} AND chunk BETWEEN :first AND :last ORDER BY chunk"
    rows = transaction.execute(query, meter=meter, first=start_s // CHUNK_S, last=(end_s - 1) // CHUNK_S)
    if not (parts := [_decode_chunk(content) for (content,) in rows]):
        return {}
    columns = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    if (is_included := (columns["time_s"] >= start_s) & (columns["time_s"] < end_s)).all():
        return columns
    return {name: column[is_included] for name, column in columns.items()} if is_included.any() else {}


def write_chunks(
    transaction: SiteTransaction, table: str, meter: str, columns: Columns, start_s: int | None = None
) -> None:
    """Replace the rows from `start_s` on, by default all, with `columns`. Earlier rows must have the same columns."""
    first_chunk = (-_MAX_TIME_S if start_s is None else start_s) // CHUNK_S
    if start_s is not None and (kept := read_chunks(transaction, table, meter, first_chunk * CHUNK_S, start_s)):
        columns = {name: np.concatenate([kept[name], columns[name]]) for name in kept} if columns else kept
    transaction.execute(f"DELETE FROM {table} {_WHERE_METER} AND chunk >= :first", meter=meter, first=first_chunk)
    for chunk, content in encode_chunks(columns):
        transaction.insert_row(table, meter=meter, chunk=chunk, content=content)


def encode_chunks(columns: Mapping[str, np.ndarray]) -> Iterator[tuple[int, bytes]]:
    """Yield the number and the content of each chunk that has rows."""
    if not columns or not len(chunks := columns["time_s"] // CHUNK_S):
        return
    order = np.argsort(chunks, kind="stable")
    for rows in np.split(order, np.flatnonzero(np.diff(chunks[order])) + 1):
        yield int(chunks[rows[0]]), _encode_chunk({name: column[rows] for name, column in columns.items()})


def _encode_chunk(columns: Columns) -> bytes:
    """Return an Arrow IPC stream, which is faster than Parquet at this size. Time steps compress to a few bytes."""
    batch = pa.record_batch(columns | {"time_s": np.diff(columns["time_s"], prepend=0)})
    stream = pa.BufferOutputStream()
    with pa.ipc.new_stream(stream, batch.schema, options=_WRITE_OPTIONS) as writer:
        writer.write(batch)
    return bytes(stream.getvalue())


def _decode_chunk(content: bytes) -> Columns:
    batch = pa.ipc.open_stream(content, options=_READ_OPTIONS).read_next_batch()
    arrays = (column.to_numpy(zero_copy_only=False) for column in batch.columns)
    columns = dict(zip(batch.schema.names, arrays, strict=True))
    return columns | {"time_s": columns["time_s"].cumsum()}
