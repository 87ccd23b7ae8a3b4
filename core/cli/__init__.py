"""The command line. Each command has a module, which defers its slow imports until the command runs."""

import gc
import io
import sys
from typing import Annotated

import typer

from ..errors import MeterwatchError
from ..runtime import tune_for_short_process
from . import backup, calendar, check, export, fit, health, import_, opportunities, read, report, run, savings, serve

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command("serve")(serve.serve_dashboard)
app.command("check")(check.check_files)
app.command("opportunities")(opportunities.print_opportunities)
app.command("savings")(savings.print_savings)
app.command("read")(read.print_readings)
app.command("fit")(fit.fit_table)
app.command("calendar")(calendar.print_calendar)
app.command("import")(import_.import_readings)
app.command("export")(export.export_readings)
app.command("run")(run.run_daily_job)
app.command("health")(health.print_health)
app.command("report")(report.write_report)
app.command("backup")(backup.write_backup)
app.command("restore")(backup.restore_backup)

_FLAG_ALIASES = {"calendars": "calendar", "country": "holidays", "site_name": "site", "sub_meters": "sub"}
"""The parameters in core whose flag has another name."""


def _print_version(is_requested: bool) -> None:
    if is_requested:
        from importlib.metadata import version

        typer.echo(f"meterwatch {version('meterwatch')}")
        raise typer.Exit


@app.callback()
def _declare_global_options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Show the version.")] = False,
) -> None:
    """Learn what a building normally uses, and show what is not normal."""


def _format_error(error: MeterwatchError, command_name: str) -> str:
    """Return the message of `error`, with the flag for its parameter if the command has one."""
    command = typer.main.get_group(app).commands.get(command_name)
    parameter = error.parameter or ""
    flag = "--" + _FLAG_ALIASES.get(parameter, parameter).replace("_", "-")
    has_flag = command and any(flag in option.opts for option in command.params)
    return f"{error} See {flag}." if has_flag else str(error)


def main() -> None:
    tune_for_short_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # on Windows, redirected output defaults to the ANSI code page
    try:
        app()
    except MeterwatchError as error:
        sys.exit(f"Error: {_format_error(error, sys.argv[1])}")
    except OSError as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # avoids a final collection over every imported library
