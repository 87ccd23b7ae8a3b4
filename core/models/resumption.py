"""Resume a prediction from stored fits: which of them are valid, and from which date the rest must be computed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

from ..domain.settings import Settings
from ..domain.site import Site
from ..features.fits import Fits, StoredFits
from ..features.history import History
from ..features.weather import WeatherAligner
from .band import CALIBRATION_DAYS, SCALE_WINDOW_DAYS
from .base_model import SCREENING_DAYS
from .checksums import combine_checksums, compute_checksums, hash_value
from .ensemble import list_member_days
from .peers import PEER_SCALE_DAYS
from .residual_model import REFIT_INTERVAL_FACTOR
from .ridge import list_refit_days

State = dict[str, StoredFits]
"""A meter's fits for the stages "without peers" and "with peers". A change to a peer invalidates only the second."""

CORRECTABLE_DAYS = 366
"""Old fits are dropped, so a change from further back than this may need a run from the start of training."""


@dataclass(frozen=True, eq=False)
class MeterInputs:
    """The only meter of `site`, and its stored `state`."""

    site: Site
    settings: Settings
    period: tuple[date, date]
    state: State | None
    """With None, no fit is kept."""
    aligner: WeatherAligner

    @cached_property
    def history(self) -> History:
        """The whole history, with the valid fits of the prediction without peers."""
        (name,) = self.site.meters
        history = History.from_site(self.site, self.settings, name, self.period, self.aligner)
        if self.state is None:
            return history
        fits = Fits.restore(compute_checksums(history, self.settings), self.state.get("without peers"))
        return replace(history, fits=fits)

    def update_state(self, stages: State) -> State | None:
        """Return `state` with the fits of `stages`, or None if that changes nothing."""
        updated = (self.state or {}) | stages
        return None if updated == self.state else updated


def restore_peer_fits(
    inputs: Mapping[str, MeterInputs], histories: Mapping[str, History], peers: Mapping[str, list[str]]
) -> dict[str, Fits]:
    """Return the valid fits of the peer correction and the band, for each meter that `peers` lists the peers of."""
    combined, fits = combine_checksums(histories), {}
    for name, names in peers.items():
        checksums = combined[name] if names else histories[name].checksums
        fits[name] = Fits.restore(checksums ^ hash_value(names), (inputs[name].state or {}).get("with peers"))
    return fits


def find_start_date(
    inputs: Mapping[str, MeterInputs], peers: Mapping[str, list[str]], settings: Settings, since: date
) -> date:
    """Return the date from which to compute a peer group, for exact rows from `since` on and exact missing fits."""
    histories = {name: each.history for name, each in inputs.items()}
    stages = [(history, history.fits, True) for history in histories.values() if history.fits]
    stages += [(histories[name], fits, False) for name, fits in restore_peer_fits(inputs, histories, peers).items()]
    has_new_normal = any(history.feedback.new_normal_dates for history in histories.values())
    start = min(since, *(_find_refit_start(*stage) for stage in stages))
    start = date.fromordinal(max(start.toordinal() - _count_warm_up_days(settings, has_new_normal), 1))
    has_fits = all(get_start_day(history, start) >= fits.first_day for history, fits, _ in stages)
    return start if has_fits else date.min


def get_start_day(history: History, start: date) -> int:
    """Return the index of the day nearest to `start`."""
    return min(max(history.grid.get_day_index(start), 0), history.day_count - 1)


def export_fits(history: History, settings: Settings) -> StoredFits:
    """Return the fits of `history` that later runs may need."""
    retained_day_count = SCREENING_DAYS + _count_warm_up_days(settings, True) + CORRECTABLE_DAYS
    return history.fits.export(history.day_offset, retained_day_count) if history.fits else (0, {})


def _find_refit_start(history: History, fits: Fits, has_members: bool) -> date:
    """Return the first date that any missing fit is fitted to."""
    last_refit_day = fits.last_refit_day
    if last_refit_day < 0:
        return history.grid.first_date
    schedules: list[tuple[Iterable[int], int]] = [(list_refit_days(history), CALIBRATION_DAYS)]
    if has_members:
        schedules += [(list_member_days(history, factor), SCREENING_DAYS) for factor in (1, REFIT_INTERVAL_FACTOR)]
    first_days = [
        max(history.count_visible_days(day) - day_count, 0)
        for days, day_count in schedules
        for day in days
        if day > last_refit_day
    ]
    return history.grid.first_date + timedelta(min(first_days)) if first_days else date.max


def _count_warm_up_days(settings: Settings, has_new_normal: bool) -> int:
    """Return how far back a row depends on the inputs, given the fits: the sum of the stages' windows."""
    windows = settings.windows
    lag, input_days = ((hours + 23) // 24 for hours in (windows.gap_hours + windows.output_hours, windows.input_hours))
    # The window features, the forecast combination, a new normal's remainder, the peers' scale, and the band's.
    window_days = [input_days] * (2 + has_new_normal) + [PEER_SCALE_DAYS, SCALE_WINDOW_DAYS]
    return sum(days + lag for days in window_days) + 4  # for a frozen reading, and the peers' rolling mean
