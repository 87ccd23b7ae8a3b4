"""The current format. Timestamps are ISO 8601 in UTC, values are JSON, and tables are Parquet or Arrow blobs."""

import sqlite3

from ..directories import APPLICATION_ID

FORMAT_VERSION = 2

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};

CREATE TABLE IF NOT EXISTS sites (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    timezone TEXT NOT NULL,
    inbox_name TEXT NOT NULL UNIQUE COLLATE NOCASE,
    config TEXT NOT NULL,
    revision TEXT NOT NULL,
    learn_until TEXT
);

CREATE TABLE IF NOT EXISTS weather (
    site_id INTEGER PRIMARY KEY REFERENCES sites ON DELETE CASCADE,
    observations BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS meters (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    name TEXT NOT NULL,
    unit TEXT NOT NULL,
    commodity TEXT NOT NULL,
    interval_seconds INTEGER NOT NULL,
    first_reading TEXT NOT NULL,
    read_until TEXT NOT NULL,
    facts TEXT NOT NULL DEFAULT '{{}}',
    PRIMARY KEY (site_id, name)
);

CREATE TABLE IF NOT EXISTS reading_chunks (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    meter TEXT NOT NULL,
    chunk INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (site_id, meter, chunk)
);

-- A meter's rows as its files wrote them, from which `reading_chunks` is derived.
CREATE TABLE IF NOT EXISTS source_chunks (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    meter TEXT NOT NULL,
    chunk INTEGER NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (site_id, meter, chunk)
);

-- `meter` is NULL for the weather, and for a meter that has been deleted.
CREATE TABLE IF NOT EXISTS changes (
    id INTEGER PRIMARY KEY,
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    token TEXT NOT NULL,
    subject TEXT NOT NULL,
    meter TEXT,
    start_s INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS changes_by_site ON changes (site_id);

CREATE TABLE IF NOT EXISTS meter_sources (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    meter TEXT NOT NULL,
    convention TEXT NOT NULL,
    PRIMARY KEY (site_id, meter)
);

-- The bills of each meter as each import gave them, from which `billed_meters` is derived.
CREATE TABLE IF NOT EXISTS imported_bills (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    import_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    alias TEXT,
    unit TEXT NOT NULL,
    commodity TEXT NOT NULL,
    role TEXT NOT NULL,
    bills TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS imported_bills_by_name ON imported_bills (site_id, name);

CREATE TABLE IF NOT EXISTS billed_meters (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    name TEXT NOT NULL,
    unit TEXT NOT NULL,
    commodity TEXT NOT NULL,
    role TEXT NOT NULL,
    start TEXT NOT NULL,
    end TEXT NOT NULL,
    bills TEXT NOT NULL,
    PRIMARY KEY (site_id, name)
);

-- The meter that takes the bills which files give under `alias`, such as an account number.
-- A `name` equal to `alias` records that a user undid a match.
CREATE TABLE IF NOT EXISTS bill_aliases (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    alias TEXT NOT NULL,
    name TEXT NOT NULL,
    is_confirmed INTEGER NOT NULL,
    PRIMARY KEY (site_id, alias)
);

CREATE TABLE IF NOT EXISTS dismissed_bill_flags (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    meter TEXT NOT NULL,
    flag_key TEXT NOT NULL,
    PRIMARY KEY (site_id, meter, flag_key)
);

CREATE TABLE IF NOT EXISTS imports (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    source TEXT NOT NULL,
    created_at TEXT NOT NULL,
    meter_count INTEGER NOT NULL,
    added_count INTEGER NOT NULL,
    corrected_count INTEGER NOT NULL,
    unchanged_count INTEGER NOT NULL,
    notes TEXT NOT NULL,
    is_undone INTEGER NOT NULL DEFAULT 0
);

-- Only for imports that had bills. The counts in `imports` are of readings.
CREATE TABLE IF NOT EXISTS import_bill_counts (
    import_id INTEGER PRIMARY KEY REFERENCES imports ON DELETE CASCADE,
    counts TEXT NOT NULL
);

-- The meters that an import changed, each with its previous convention if that changed too.
CREATE TABLE IF NOT EXISTS import_meters (
    import_id INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
    meter TEXT NOT NULL,
    previous_convention TEXT,
    PRIMARY KEY (import_id, meter)
);

-- A hash of each imported channel, by which the inbox recognizes a copy. `inbox_file` is empty for other imports.
CREATE TABLE IF NOT EXISTS imported_channels (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    digest TEXT NOT NULL,
    meter TEXT NOT NULL,
    inbox_file TEXT NOT NULL,
    PRIMARY KEY (site_id, digest, inbox_file)
);
CREATE INDEX IF NOT EXISTS imported_channels_by_file ON imported_channels (site_id, inbox_file, meter);

CREATE TABLE IF NOT EXISTS import_undo_log (
    import_id INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
    meter TEXT NOT NULL,
    previous_readings BLOB NOT NULL,
    PRIMARY KEY (import_id, meter)
);

CREATE TABLE IF NOT EXISTS read_options (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    layout_hash TEXT NOT NULL,
    options TEXT NOT NULL,
    PRIMARY KEY (site_id, layout_hash)
);

CREATE TABLE IF NOT EXISTS inbox_files (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    fingerprint TEXT NOT NULL,
    sha256 TEXT NOT NULL,
    PRIMARY KEY (site_id, fingerprint)
);

-- Only the latest run of each site.
CREATE TABLE IF NOT EXISTS evaluation_runs (
    site_id INTEGER PRIMARY KEY REFERENCES sites ON DELETE CASCADE,
    revision TEXT NOT NULL,
    sensitivity INTEGER NOT NULL,
    created_at TEXT NOT NULL,
    skipped_meters TEXT NOT NULL,
    daily_totals BLOB NOT NULL
);

-- `digest` identifies the inputs from which `content` was computed.
CREATE TABLE IF NOT EXISTS derived_tables (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    content BLOB NOT NULL,
    PRIMARY KEY (site_id, name)
);

CREATE TABLE IF NOT EXISTS incidents (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    meter TEXT NOT NULL,
    incident TEXT NOT NULL,
    is_withdrawn INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS incidents_by_meter ON incidents (site_id, meter);

-- Up to `final_until`, a meter's incidents stay as they were reported when the last verdict was given.
CREATE TABLE IF NOT EXISTS reported_periods (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    meter TEXT NOT NULL,
    evaluated_until TEXT NOT NULL,
    final_until TEXT,
    PRIMARY KEY (site_id, meter)
);

CREATE TABLE IF NOT EXISTS decisions (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    action TEXT NOT NULL,
    day TEXT,
    person TEXT NOT NULL,
    note TEXT NOT NULL,
    author TEXT NOT NULL,
    created_at TEXT NOT NULL,
    undone_by TEXT
);

CREATE TABLE IF NOT EXISTS incident_decisions (
    incident_id INTEGER NOT NULL REFERENCES incidents ON DELETE CASCADE,
    decision_id INTEGER NOT NULL REFERENCES decisions ON DELETE CASCADE,
    incident_snapshot TEXT NOT NULL,
    PRIMARY KEY (incident_id, decision_id)
);
CREATE INDEX IF NOT EXISTS incident_decisions_by_decision ON incident_decisions (decision_id);

-- `site_id` is NULL for an experiment on a table, or on a site that is not stored. `file` then holds its data.
CREATE TABLE IF NOT EXISTS experiments (
    site_id INTEGER REFERENCES sites ON DELETE CASCADE,
    subject TEXT NOT NULL,
    owner TEXT NOT NULL,
    name TEXT NOT NULL,
    choices TEXT NOT NULL,
    file BLOB
);

CREATE TABLE IF NOT EXISTS opportunity_progress (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    meter TEXT NOT NULL,
    kind TEXT NOT NULL,
    status TEXT NOT NULL,
    owner TEXT NOT NULL,
    changed_on TEXT NOT NULL,
    PRIMARY KEY (site_id, meter, kind)
);

-- At most one row, for the whole workspace.
CREATE TABLE IF NOT EXISTS run_settings (
    id INTEGER PRIMARY KEY CHECK (id = 1),
    settings TEXT NOT NULL
);

-- Neither column holds a secret.
CREATE TABLE IF NOT EXISTS sources (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    id TEXT NOT NULL,
    settings TEXT NOT NULL,
    state TEXT NOT NULL,
    PRIMARY KEY (site_id, id)
);

-- The remote files that a source need not download again.
CREATE TABLE IF NOT EXISTS source_files (
    site_id INTEGER NOT NULL,
    source_id TEXT NOT NULL,
    file_key TEXT NOT NULL,
    PRIMARY KEY (site_id, source_id, file_key),
    FOREIGN KEY (site_id, source_id) REFERENCES sources ON DELETE CASCADE
);

-- The digest topics that each recipient has received.
CREATE TABLE IF NOT EXISTS deliveries (
    site_id INTEGER NOT NULL REFERENCES sites ON DELETE CASCADE,
    recipient_key TEXT NOT NULL,
    topic TEXT NOT NULL,
    sent_at TEXT NOT NULL,
    PRIMARY KEY (site_id, recipient_key, topic)
)
"""


def create_schema(connection: sqlite3.Connection) -> None:
    """Create the missing tables and indexes, and set the format version, in the caller's transaction."""
    for statement in _SCHEMA.split(";"):  # `executescript` would commit that transaction first
        connection.execute(statement)
