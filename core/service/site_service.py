"""What a user can do to one stored site."""

import shutil
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from datetime import date
from typing import Any

import pandas as pd

from ..analytics.daily_totals import build_daily_totals
from ..analytics.incident_filter import compute_monthly_alert_rate
from ..analytics.ledger import Ledger
from ..detection.incidents import detect_incidents
from ..domain.calendar import Calendar
from ..domain.config import Location, SiteConfig
from ..domain.config_merge import merge_edits
from ..domain.incident import Incident
from ..domain.incident_record import IncidentRecord, Verdict
from ..domain.meter import Meter, MeterSummary
from ..domain.recipient import Recipient
from ..domain.settings import Settings
from ..domain.site import Site
from ..errors import require
from ..io.feed.source import Convention, Interpretation
from ..io.read_options import Alignment
from ..io.weather import open_meteo
from ..models.predict import list_peer_groups
from ..models.prediction import Prediction
from ..result import Result
from ..storage import imports, sites
from ..storage.bills import read_billed_meter_summaries
from ..storage.deliveries import insert_delivery, read_deliveries
from ..storage.evaluation_cache import delete_cached_meter
from ..storage.evaluation_runs import EvaluationRun, read_daily_totals, read_run
from ..storage.imports import ImportRecord
from ..storage.incidents import compute_records_digest, read_records, undo_decision
from ..storage.meter_sources import read_conventions
from ..storage.meters import delete_meter, read_meter_names, read_meter_summaries
from . import evaluation
from .cache import RESULT_CACHE, Progress, SharedCache
from .decisions import record_decision
from .incident_matching import match_incidents
from .loading import fill_learn_until, read_site, resolve_learn_until
from .predictions import predict_cached
from .site_handle import SiteHandle

_SITE_CACHE = SharedCache(6)
_LEDGER_CACHE = SharedCache(6)


class SiteService(SiteHandle):
    """The operations on a site that pages and commands share."""

    # Configuration

    def load_config(self) -> SiteConfig:
        with self.begin_read() as transaction:
            return sites.read_config(transaction)

    def save_config(self, edited: SiteConfig, *, based_on: SiteConfig) -> SiteConfig:
        """Merge the changes from `based_on` to `edited` into the stored config, or raise `EditConflictError`."""
        with self.begin_write() as transaction:
            return sites.write_config(transaction, merge_edits(based_on, edited, sites.read_config(transaction)))

    def update_config(self, **changes: Any) -> SiteConfig:
        """Overwrite whole fields of the stored config."""
        with self.begin_write() as transaction:
            return sites.write_config(transaction, replace(sites.read_config(transaction), **changes))

    def load_settings(self, meter: str | None = None) -> Settings:
        """Return the settings of `meter`, or of the site, with `learn_until` filled in."""
        with self.begin_read() as transaction:
            learn_until = resolve_learn_until(transaction, read_meter_summaries(transaction).values())
            return fill_learn_until(sites.read_config(transaction), learn_until).get_settings(meter or "")

    def save_settings(self, settings: Settings, meter: str) -> None:
        """Replace the settings that `meter` uses: its own if it has any, otherwise the site's."""
        with self.begin_write() as transaction:
            config = sites.read_config(transaction)
            has_own = config.get_meter_config(meter).settings
            edited = (
                config.with_meter_config(meter, settings=settings) if has_own else replace(config, settings=settings)
            )
            sites.write_config(transaction, edited)

    def save_calendar(self, calendar: Calendar, meter: str) -> None:
        """Replace the configured calendar that `meter` uses: its own, its building's or the site's."""
        with self.begin_write() as transaction:
            sites.write_config(transaction, sites.read_config(transaction).with_configured_calendar(meter, calendar))

    # Readings and weather

    def list_meters(self) -> dict[str, MeterSummary]:
        """Return the meters in order of first import, without loading their readings."""
        with self.begin_read() as transaction:
            config = sites.read_config(transaction)
            return {name: config.apply_meter_type(each) for name, each in read_meter_summaries(transaction).items()}

    def load_site(self, meters: Iterable[str] | None = None) -> Site:
        """Return the site with its feedback, and `learn_until` filled in. With all `meters`, the result is shared."""
        with self.begin_read() as transaction:
            if meters is not None:
                return read_site(transaction, meters)
            key = transaction.site_row["revision"], transaction.site_row["config"]
            return _SITE_CACHE.get_or_compute(key, lambda _: read_site(transaction))

    def import_readings(self, meters: Mapping[str, Meter], source: str) -> ImportRecord:
        """Store the new and corrected readings of `meters`, which are not from files. See `import_files` for those."""
        with self.begin_write() as transaction:
            writer = imports.ImportWriter(transaction)
            for meter in (meter for meter in meters.values() if meter.readings.count()):
                writer.write_update(writer.add_meter(meter))
            return writer.write_record(source)

    def list_conventions(self) -> dict[str, tuple[Convention, Interpretation]]:
        """Return how each meter's files are read, except for meters that have had no import since format 1."""
        with self.begin_read() as transaction:
            return read_conventions(transaction)

    def correct_stamps(self, meters: Iterable[str], stamps: Alignment) -> ImportRecord:
        """Read the stored and future timestamps of `meters` as `stamps`. It is recorded, and undone, as an import."""
        with self.begin_write() as transaction:
            saved = {options.stamps for options in imports.read_saved_options(transaction).values()} - {None}
            writer = imports.ImportWriter(transaction)
            for update in map(writer.begin_update, meters):
                require(update.source, "meter", f"a meter of {self.name}", update.name)
                update.set_stamps(stamps, format_1_stamps="end" if saved == {"end"} else "start")
                writer.write_update(update)
            return writer.write_record(f"Timestamps set to interval {stamps}s")

    def list_imports(self) -> list[ImportRecord]:
        """Return the imports, newest first."""
        with self.begin_read() as transaction:
            return imports.read_imports(transaction)

    def undo_import(self, import_id: int) -> None:
        """Remove the rows of the import, so that each meter is as if it had not been made."""
        with self.begin_write() as transaction:
            previous_names = read_meter_names(transaction)
            imports.undo_import(transaction, import_id)
            deleted_names = previous_names - read_meter_names(transaction)
        for name in deleted_names:
            delete_cached_meter(self.cache_directory, name)

    def delete_meter(self, name: str) -> None:
        """Permanently delete a meter, with its config, its incidents and their verdicts."""
        with self.begin_write() as transaction:
            delete_meter(transaction, name)
            sites.write_config(transaction, sites.read_config(transaction).without_meter(name))
        delete_cached_meter(self.cache_directory, name)

    def infer_sub_meters(self) -> bool:
        return evaluation.infer_sub_meters(self)

    def add_weather(self, weather: pd.DataFrame) -> None:
        """Overwrite the stored hours that `weather` contains, and keep the others."""
        with self.begin_write() as transaction:
            sites.merge_weather(transaction, weather)

    def fetch_weather(self, location: Location) -> None:
        """Download and add the weather of `location` since the first reading or bill. The site must have one."""
        with self.begin_read() as transaction:
            meters = [*read_meter_summaries(transaction).values(), *read_billed_meter_summaries(transaction).values()]
        first_day = min(meter.first_reading for meter in meters).date()
        self.add_weather(open_meteo.fetch_weather(location, first_day, self.cache_directory / "weather"))

    def delete_weather(self) -> None:
        """Delete the weather, and the location from which the daily run would fetch it again."""
        with self.begin_write() as transaction:
            sites.delete_weather(transaction)
            sites.write_config(transaction, replace(sites.read_config(transaction), location=None, fetch_weather=False))
        shutil.rmtree(self.cache_directory / "weather", ignore_errors=True)

    # Evaluation and predictions

    def run_evaluation(self, progress: Progress | None = None) -> tuple[Result, list[int]]:
        """Run the pipeline without blocking writers, and store its results. Return them, and the new records' ids."""
        return evaluation.run_evaluation(self, progress)

    def refresh_evaluation(self, progress: Progress | None = None) -> None:
        evaluation.refresh_evaluation(self, progress)

    def get_last_evaluation(self) -> EvaluationRun | None:
        with self.begin_read() as transaction:
            return read_run(transaction)

    def load_daily_totals(self, last_days: int | None = None) -> pd.DataFrame:
        """Return `build_daily_totals` as of the last evaluation, for all dates or the `last_days`."""
        with self.begin_read() as transaction:
            totals = read_daily_totals(transaction, last_days)
        return build_daily_totals({}) if totals is None else totals

    def predict_meters(
        self,
        meters: Collection[str] | None = None,
        settings: Settings | None = None,
        *,
        site: Site | None = None,
        progress: Progress | None = None,
    ) -> dict[str, Prediction]:
        """Return shared, cached predictions: by default of all meters, each with its own settings.

        `site` is a modified copy of `load_site()` to predict instead. Meters that fail are omitted, unless all do.
        """
        site = site or self.load_site()
        names = list(meters or site.meters)
        if self.is_restricted and settings is None and site is self.load_site() and site.meters.keys() >= set(names):
            site = self.get_system_service().load_site()  # with hidden peers, so that charts match stored incidents
        return predict_cached(site, names, settings, self.cache_directory, progress)

    def predict_meter(self, meter: str) -> Prediction:
        return self.predict_meters([meter])[meter]

    def predict_peer_group(
        self, meter: str, settings: Settings, *, site: Site, progress: Progress | None = None
    ) -> dict[str, Prediction]:
        """Return the predictions of `meter` and its peers, all with `settings`: the input for refitting it alone."""
        group = next((group for group in list_peer_groups(site, settings) if meter in group), [meter])
        return predict_cached(site, group, settings, self.cache_directory, progress)

    # Incidents

    def load_ledger(self, meter: str | None = None) -> Ledger:
        """Return the ledger of the site's records, or of those of `meter`. It is shared, so do not modify it."""
        with self.begin_read() as transaction:

            def build_ledger(_: object = None) -> Ledger:
                records, config = read_records(transaction, meter=meter), sites.read_config(transaction)
                return Ledger(records, config, read_meter_summaries(transaction), self.load_daily_totals)

            if meter is not None:
                return build_ledger()
            state = tuple(transaction.site_row), read_run(transaction), compute_records_digest(transaction)
            return _LEDGER_CACHE.get_or_compute((self.database.path, state), build_ledger)

    def list_incident_records(self, meter: str | None = None) -> list[IncidentRecord]:
        """Return the priced records of the site or of `meter`, including withdrawn ones, in order of id."""
        return list(self.load_ledger(meter).records)

    def match_incident_record(self, incident: Incident) -> IncidentRecord:
        """Return the stored record of `incident`, or else an unstored one with the id 0."""
        [record] = match_incidents([incident], self.list_incident_records(incident.meter))
        return record or IncidentRecord(0, incident)

    def preview_ledger(self, sensitivity: int, progress: Progress | None = None) -> Ledger:
        """Return the ledger that `sensitivity` would give, without storing a record. An unstored one has the id 0."""
        ledger = self.load_ledger()
        records = ledger.stored_records
        if sensitivity == ledger.config.sensitivity:
            # A withdrawn record with decisions is included, so that those can be undone.
            return ledger.select(lambda record: record.history or not record.is_withdrawn)

        def detect_all(report_progress: Progress) -> list[Incident]:
            """As in an evaluation, a meter that fails does not affect the others."""
            predictions = self.predict_meters(progress=report_progress)
            return detect_incidents(self.load_site(), predictions, sensitivity, on_error=lambda *_: None)

        key = "incidents", self.get_revision(), sensitivity
        incidents = RESULT_CACHE.get_or_compute(key, detect_all, progress)
        undecided = [
            replace(record, incident=incident, is_withdrawn=False) if record else IncidentRecord(0, incident)
            for incident, record in zip(incidents, match_incidents(incidents, records), strict=True)
            if not (record and record.verdict)
        ]
        return replace(ledger, stored_records=[*undecided, *(record for record in records if record.verdict)])

    def compute_monthly_alert_rate(self, ledger: Ledger) -> float:
        return compute_monthly_alert_rate(ledger, self.load_daily_totals())

    # Decisions. `incidents` are record ids or, from a preview, values. Each method returns the id for `undo_decision`.

    def record_verdict(
        self,
        incidents: Iterable[int | Incident],
        verdict: Verdict,
        note: str = "",
        author: str = "",
        day: date | None = None,
    ) -> int:
        """Record `verdict`. `day` is that of the fix, the last of an expected event or the first of a new normal.

        Without `day`, each incident's own end or start is used.
        """
        is_dated = verdict in (Verdict.FIXED, Verdict.EXPECTED_EVENT, Verdict.NEW_NORMAL)
        return record_decision(self, incidents, Verdict(verdict), day if is_dated else None, "", note, author)

    def assign_incidents(
        self, incidents: Iterable[int | Incident], person: str, note: str = "", author: str = ""
    ) -> int:
        return record_decision(self, incidents, "assign", None, person.strip(), note, author)

    def snooze_incidents(
        self, incidents: Iterable[int | Incident], until: date, note: str = "", author: str = ""
    ) -> int:
        """Snooze `incidents`, so that they need attention again from the date `until`."""
        return record_decision(self, incidents, "snooze", until, "", note, author)

    def undo_decision(self, decision_id: int, author: str = "") -> None:
        """Mark a decision as undone. It stays in the history, and the previous one applies again."""
        with self.get_system_service().begin_read() as transaction:
            records = read_records(transaction, decided_only=True)
        meters = {each.incident.meter for each in records for decision in each.history if decision.id == decision_id}
        with self.begin_write(meters) as transaction:
            undo_decision(transaction, decision_id, author)

    # Digest deliveries

    def get_delivered_topics(self, recipient: Recipient) -> set[str]:
        with self.begin_read() as transaction:
            return set(read_deliveries(transaction, recipient))

    def get_last_delivery_time(self, recipient: Recipient) -> pd.Timestamp | None:
        with self.begin_read() as transaction:
            return max(read_deliveries(transaction, recipient).values(), default=None)

    def record_delivery(self, recipient: Recipient, topics: Iterable[str], sent_at: pd.Timestamp) -> None:
        with self.begin_write() as transaction:
            for topic in topics:
                insert_delivery(transaction, recipient, topic, sent_at)
