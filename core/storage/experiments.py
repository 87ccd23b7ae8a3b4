"""The rows of named experiments."""

import sqlite3
from typing import NamedTuple

_IN_SCOPE = "site_id IS ? AND subject = ? AND owner = ?"


class ExperimentScope(NamedTuple):
    """A stored site's experiments have its `site_id`. Others have a `subject`, and are private to their `owner`."""

    site_id: int | None = None
    subject: str = ""
    owner: str = ""


def read_names(connection: sqlite3.Connection, scope: ExperimentScope) -> list[str]:
    query = f"SELECT name FROM experiments WHERE {_IN_SCOPE} ORDER BY name COLLATE NOCASE"
    return [row["name"] for row in connection.execute(query, scope)]


def find_row(connection: sqlite3.Connection, scope: ExperimentScope, name: str) -> sqlite3.Row | None:
    query = f"SELECT choices, file FROM experiments WHERE {_IN_SCOPE} AND name = ?"
    row: sqlite3.Row | None = connection.execute(query, (*scope, name)).fetchone()
    return row


def insert_row(
    connection: sqlite3.Connection, scope: ExperimentScope, name: str, choices: str, file: bytes | None
) -> None:
    query = "INSERT INTO experiments (site_id, subject, owner, name, choices, file) VALUES (?, ?, ?, ?, ?, ?)"
    connection.execute(query, (*scope, name, choices, file))


def delete_row(connection: sqlite3.Connection, scope: ExperimentScope, name: str) -> None:
    connection.execute(f"DELETE FROM experiments WHERE {_IN_SCOPE} AND name = ?", (*scope, name))
