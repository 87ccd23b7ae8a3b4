"""The input of the slides and the report: an evaluated site, read once."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from ..analytics.fixes import FixCheck
from ..analytics.incident_groups import IncidentGroup
from ..analytics.ledger import Ledger
from ..analytics.usage import Usage, compute_usage
from ..domain.config import SiteConfig
from ..domain.incident_record import IncidentRecord
from ..domain.meter import MeterSummary
from ..domain.time import DAY
from ..errors import MeterwatchError, NoReadingsError
from ..models.prediction import Prediction
from ..models.profile import MAX_PROFILE_DAYS
from ..service.site_service import SiteService
from .sentences import describe_group


@dataclass(frozen=True, eq=False)
class ReportContext:
    service: SiteService
    predict: Callable[[str], Prediction]
    """It may be slow, so it is called only for meters that are charted."""

    @cached_property
    def config(self) -> SiteConfig:
        return self.service.load_config()

    @cached_property
    def meters(self) -> dict[str, MeterSummary]:
        return self.service.list_meters()

    @property
    def is_provisional(self) -> bool:
        """Whether every meter is too new for a trained model."""
        return all(each.read_until - each.first_reading <= MAX_PROFILE_DAYS * DAY for each in self.meters.values())

    @cached_property
    def daily_totals(self) -> pd.DataFrame:
        return self.service.load_daily_totals()

    @cached_property
    def evaluated_dates(self) -> pd.DatetimeIndex:
        dates = self.daily_totals.loc[self.daily_totals["is_evaluated"], "date"].drop_duplicates()
        if dates.empty:
            reasons = run.skipped_meters.values() if (run := self.service.get_last_evaluation()) else ()
            remedy = next(iter(reasons), "Import more readings first.")
            raise MeterwatchError(f"No reading of {self.service.name} has been evaluated yet. {remedy}")
        return pd.DatetimeIndex(dates.sort_values())

    @cached_property
    def ledger(self) -> Ledger:
        return self.service.load_ledger()

    @cached_property
    def records(self) -> list[IncidentRecord]:
        """The records that are not dismissed."""
        return [record for record in self.ledger.records if not record.is_dismissed]

    @cached_property
    def groups(self) -> list[IncidentGroup]:
        """The events that have no explanation."""
        return [group for group in self.ledger.groups if not group.is_explained]

    @property
    def fixes(self) -> list[FixCheck]:
        return self.ledger.fixes

    def load_usage(self, meter: str) -> Usage:
        return compute_usage(self.service.load_site([meter]), meter)

    def format_money(self, amount: float) -> str:
        return self.config.prices.format_money(amount)

    def format_title(self, group: IncidentGroup) -> str:
        return describe_group(group, self.config.get_display_name)[0]


def load_report_context(service: SiteService) -> ReportContext:
    """Return the context of `service`, after evaluating the site if it has changed."""
    if not service.list_meters():
        raise NoReadingsError(
            f"A monthly report needs daily or finer readings, and {service.name} has none. Import some first."
            " An annual report needs only bills."
        )
    service.refresh_evaluation()
    return ReportContext(service, service.predict_meter)
