"""Tables that are slow to compute, and can be computed again from the site."""

import hashlib

import pandas as pd
import pyarrow as pa

from .database import SiteTransaction
from .serialization import decode_table, encode_table


def hash_inputs(*values: object) -> str:
    """Return a digest of `values`, whose `repr` must be the same in every process."""
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def read_derived_table(transaction: SiteTransaction, name: str, digest: str | None) -> pd.DataFrame | None:
    """Return the table `name`, or None unless it was computed from inputs with `digest`, where that is given."""
    query = "SELECT content FROM derived_tables WHERE site_id = :site_id AND name = :name"
    row = transaction.execute(f"{query} AND digest = coalesce(:digest, digest)", name=name, digest=digest).fetchone()
    return None if row is None else decode_table(row[0]).to_pandas()


def write_derived_table(transaction: SiteTransaction, name: str, digest: str, table: pd.DataFrame) -> pd.DataFrame:
    """Store `table`, and return it with the dtypes that `read_derived_table` will give."""
    content = encode_table(pa.Table.from_pandas(table, preserve_index=False))
    transaction.insert_row("derived_tables", "REPLACE", name=name, digest=digest, content=content)
    stored: pd.DataFrame = decode_table(content).to_pandas()
    return stored


def delete_derived_rows(transaction: SiteTransaction, meter: str) -> None:
    """Remove the rows that name `meter` from every table, and mark those tables as outdated."""
    query = "SELECT name, content FROM derived_tables WHERE site_id = :site_id"
    for name, content in transaction.execute(query).fetchall():
        table = decode_table(content).to_pandas()
        if (is_named := table.filter(["meter", "main_meter"]).eq(meter).any(axis=1)).any():
            write_derived_table(transaction, name, "", table[~is_named])
