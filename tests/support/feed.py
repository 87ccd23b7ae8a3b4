"""The three routes by which files reach a site."""

import os
from unittest.mock import patch

from core.cli import app
from core.io.files import Upload
from core.io.read_options import ReadOptions
from core.service.file_import import import_files, preview_import
from core.service.inbox import import_inbox


def import_text(service, text, name="file.csv", force=False, **options):
    return import_files(service, [Upload(name, text.encode())], ReadOptions(**options), force=force)


def write_newest_file(path, text):
    """Write `text` with a modification time one second after its siblings', whatever the clock's resolution."""
    newest = max((other.stat().st_mtime for other in path.parent.iterdir()), default=0)
    path.write_text(text)
    os.utime(path, (newest + 1, newest + 1))
    return path


def run_inbox(service, files=None):
    """Add `files`, a text for each name, to the inbox. Import it, and return the errors."""
    for name, text in (files or {}).items():
        write_newest_file(service.inbox_directory / name, text)
    errors = []
    list(import_inbox(service, errors.append))
    return errors


def send_by_inbox(service, name, text):
    assert run_inbox(service, {name: text}) == []


def send_by_command(service, name, text):
    directory = service.database.path.parent
    (directory / name).write_text(text)
    with patch("typer.echo"):
        app(
            ["import", str(directory / name), "--site", service.name, "--workspace", str(directory)],
            standalone_mode=False,
        )


def send_by_page(service, name, text):
    """Make the calls of the Data page, and check that its preview announces what the import does."""
    files = [Upload(name, text.encode())]
    preview = preview_import(service, service.timezone, files, ReadOptions())
    assert (preview.errors, preview.warnings) == ([], [])
    record = import_files(service, files)
    counts = [sum(column) for column in zip(*preview.counts.values(), strict=True)]
    assert counts == [record.added_count, record.corrected_count, record.unchanged_count]


ROUTES = send_by_inbox, send_by_command, send_by_page
