"""Importing the files that other programs write to a site's inbox. They are never moved or modified."""

from collections.abc import Callable, Iterator
from pathlib import Path

from ..errors import MeterwatchError
from ..formatting import format_count
from ..io.files import is_ignored_file_name
from ..storage.imports import ImportRecord, read_inbox_files
from .file_import import Inbox, import_files
from .site_service import SiteService


def import_inbox(service: SiteService, on_error: Callable[[str], None]) -> Iterator[ImportRecord]:
    """Import each new or modified file, oldest first. A file or a meter that is refused is retried on the next call."""
    with service.begin_read() as transaction:
        imported = read_inbox_files(transaction)
    pending = {
        path: fingerprint for path, fingerprint in _list_files(service.inbox_directory) if fingerprint not in imported
    }
    last_hashes = {fingerprint.rsplit(" ", 2)[0]: sha256 for fingerprint, sha256 in imported.items()}
    errors: dict[Path, list[MeterwatchError]] = {}
    # A later file can settle an earlier one's unit or date order, or fill the gap before it.
    while pending:
        errors = {path: [] for path in pending}
        for path, fingerprint in pending.items():
            hashes = {last_hashes[name]} if (name := ascii(path.name)) in last_hashes else set(imported.values())
            try:
                record = import_files(service, [path], inbox=Inbox(path.name, errors[path].append, hashes - {""}))
            except MeterwatchError as error:
                errors[path].append(error)
                continue
            if not errors[path]:
                with service.begin_write() as transaction:
                    transaction.insert_row("inbox_files", "REPLACE", fingerprint=fingerprint, sha256="")
            if record.id or record.unchanged_count:
                yield record
        if all(errors.values()):
            break
        pending = {path: fingerprint for path, fingerprint in pending.items() if errors[path]}
    for path in pending:
        first, *others = map(str, errors[path])
        message = first + f" The file has {format_count(len(others), 'more refused meter')}." * bool(others)
        on_error(message if path.name in message else f"{path.name}: {message}")


def _list_files(directory: Path) -> list[tuple[Path, str]]:
    """Return each file with a fingerprint of its name, size and mtime, so that unchanged files need not be read."""
    directory.mkdir(parents=True, exist_ok=True)
    paths = (path for path in directory.iterdir() if not is_ignored_file_name(path.name))
    files = sorted((path.stat().st_mtime_ns, path, path.stat().st_size) for path in paths if path.is_file())
    return [(path, f"{path.name!a} {size} {mtime_ns}") for mtime_ns, path, size in files]
