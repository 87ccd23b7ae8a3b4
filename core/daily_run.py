"""The daily run: for each site, fetch and import readings and weather, evaluate, and send the digest; then back up."""

from collections.abc import Callable, Iterator
from functools import partial

import pandas as pd

from .errors import MeterwatchError
from .io.weather.open_meteo import ATTRIBUTION
from .parallel import use_backend
from .reporting.bills import describe_bill_match
from .reporting.digest.delivery import send_digests
from .service.bill_matches import link_matching_bills
from .service.bill_review import load_bill_review
from .service.budgets import load_annual_usage
from .service.cache import Progress
from .service.inbox import import_inbox
from .service.league import load_period_usage
from .service.opportunities import load_estimates
from .service.placebo import load_placebo_table
from .service.scheduler import load_run_settings, save_backup_count
from .service.site_service import SiteService
from .service.source_fetching import fetch_sources
from .service.workspace import Workspace
from .storage.backup import write_daily_backup
from .storage.run_status import Trigger, get_current_time, record_run

Log = Callable[[str], None]
Step = Callable[[SiteService, Log], Iterator[str]]
"""It passes each error to its second argument, and yields the messages for the log."""


def run_daily(
    workspace: Workspace,
    log: Log = lambda _: None,
    now: pd.Timestamp | None = None,
    backend: str | None = None,
    backup_count: int | None = None,
    scheduler: str | None = None,
    trigger: Trigger = "command",
) -> list[str]:
    """Process every site on `backend` or the Dask `scheduler`, write the daily backup, and return the errors.

    An error in one file, meter, recipient or site does not stop the others. A positive `backup_count` replaces the
    stored setting, so that a later run does not delete those backups. 0 skips the backup.
    """
    if not (names := workspace.list_site_names()):
        log(f"The workspace in {workspace.directory} has no sites; import readings to create one.")
    clock = get_current_time if now is None else now.to_pydatetime
    errors: list[str] = []
    # Two concurrent runs could send a digest twice, so `record_run` holds a lock.
    with record_run(workspace.directory, trigger, clock) as recorder, use_backend(backend, scheduler):

        def report_progress(site_index: int, step: str, fraction_done: float) -> None:
            recorder.report_progress(f"{names[site_index]}: {step}", (site_index + fraction_done) / len(names))

        if backup_count:
            save_backup_count(workspace, backup_count)
        for index, name in enumerate(names):
            if service := workspace.find_site(name):  # a user may have deleted it since the run started
                errors += _run_site(service, log, now, partial(report_progress, index))
                recorder.set_problems(errors)
        # An evaluation may have written to the cache of a site after its deletion.
        workspace.delete_site_caches(retained_names=workspace.list_site_names())
        if names and backup_count != 0:  # last, so that the backup includes the deliveries
            recorder.report_progress("Backing up", 1)
            errors += _write_backup(workspace, log, now or pd.Timestamp.now())
            recorder.set_problems(errors)
    return errors


def _write_backup(workspace: Workspace, log: Log, now: pd.Timestamp) -> list[str]:
    try:
        if path := write_daily_backup(workspace.database, now.date(), load_run_settings(workspace).backup_count):
            log(f"Backed up to {path}")
    except (MeterwatchError, OSError) as error:
        message = f"The daily backup failed. {error}"
        log(f"Problem: {message}")
        return [message]
    return []


def _run_site(
    service: SiteService, log: Log, now: pd.Timestamp | None, report_progress: Callable[[str, float], None]
) -> list[str]:
    errors = []

    def report_error(message: str) -> None:
        errors.append(message)
        log(f"{service.name}: Problem: {message}")

    def send_digest(service: SiteService, report_error: Log) -> Iterator[str]:
        if not service.load_config().recipients:
            yield "The site has no recipients, so no digest is sent."
        yield from (f"Sent the digest to {each.name}." for each in send_digests(service, report_error, now, errors))

    def report_step_progress(fraction_done: float) -> None:
        report_progress(label, (index + fraction_done) / len(steps))

    steps: dict[str, Step] = {
        "Fetching sources": partial(_fetch_sources, now=now),
        "Importing files": _import_files,
        "Matching bills": _match_bills,
        "Fetching weather": _fetch_weather,
        "Judging meters": partial(_evaluate_meters, progress=report_step_progress),
        "Sending the digest": send_digest,
        "Updating summaries": _store_derived_tables,
    }
    for index, (label, step) in enumerate(steps.items()):  # noqa: B007 (`report_step_progress` reads `index`)
        report_step_progress(0)
        try:
            for message in step(service, report_error):
                log(f"{service.name}: {message}")
        except (MeterwatchError, OSError) as error:
            report_error(str(error))
        except Exception as error:  # the run is unattended, so even a bug must not block other sites' digests
            report_error(f"{label} failed with {error!r}.")
    return [f"{service.name}: {message}" for message in errors]


def _fetch_sources(service: SiteService, report_error: Log, now: pd.Timestamp | None) -> Iterator[str]:
    for result in fetch_sources(service, now):
        if result.records or not result.error:
            yield f"Source {result.source.name}: {result.summary}"
        yield from (f"  {note}" for note in dict.fromkeys(note for each in result.records for note in each.notes))
        if result.error:
            report_error(result.source.problem)


def _import_files(service: SiteService, report_error: Log) -> Iterator[str]:
    for record in import_inbox(service, report_error):
        yield f"{record.source}: {record.summary}"
        yield from (f"  {note}" for note in record.notes)


def _match_bills(service: SiteService, _: Log) -> Iterator[str]:
    yield from (describe_bill_match(*each) for each in link_matching_bills(service).items())


def _fetch_weather(service: SiteService, _: Log) -> Iterator[str]:
    config = service.load_config()
    if config.fetch_weather and config.location and service.list_meter_names():
        service.fetch_weather(config.location)
        yield f"{ATTRIBUTION}."


def _store_derived_tables(service: SiteService, _: Log) -> Iterator[str]:
    load_estimates(service)
    load_bill_review(service)
    if service.load_config().projects:
        load_placebo_table(service)
    if service.list_meter_names():
        load_period_usage(service)
        load_annual_usage(service)
    yield from ()


def _evaluate_meters(service: SiteService, report_error: Log, progress: Progress) -> Iterator[str]:
    if (last_run := service.get_last_evaluation()) and last_run.is_current and not last_run.has_failures:
        yield "Nothing new to judge."
        return
    result, new_ids = service.run_evaluation(progress)
    for failure in result.failures.values():
        if failure.is_insufficient_history:
            yield failure.message
        else:
            report_error(failure.message)
    yield f"Meters judged: {len(result.predictions):,}. New incidents: {len(new_ids):,}."
