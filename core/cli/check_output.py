"""The files that `meterwatch check` writes."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..io.files import write_files_atomically
from ..reporting.check_summary import NOTES_FILE_NAME, format_check_output
from ..result import Result


def write_check_output(result: Result, findings: list[str], warnings: list[str], output_directory: Path) -> str:
    """Write the tables and the notes, and return the summary. `warnings` come first in both texts."""
    with ThreadPoolExecutor(1) as executor:  # Arrow formats the tables without the GIL
        saved = executor.submit(result.save, output_directory)
        if result.predictions:
            summary, notes = format_check_output(result, findings)
        else:  # the site has bills
            lines = [f"{note}\n" for note in (*findings, *result.notes)]
            summary, notes = "".join(lines[:4]), "".join(lines)
        saved.result()
    tables = {}
    if result.site.bills:
        from ..reporting.bills import format_bill_check

        bill_summary, bill_notes, tables[output_directory / "bills.csv"] = format_bill_check(result.site)
        summary, notes = f"{summary.rstrip()}\n{bill_summary}".lstrip(), notes + bill_notes
    write_files_atomically({output_directory / NOTES_FILE_NAME: "\n".join([*warnings, notes]).encode(), **tables})
    return "\n".join([*warnings, summary])
