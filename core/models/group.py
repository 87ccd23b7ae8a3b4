"""Predict one peer group, resuming from its meters' stored states."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import starmap
from typing import Any

from ..domain.meter_tree import list_ancestors
from ..domain.settings import Settings
from ..domain.site import Site
from ..errors import MeterwatchError
from ..features.fits import Fits, StoredFits
from ..features.history import History
from ..features.weather import WeatherAligner
from .classic import predict_classic
from .peers import PeerResiduals
from .prediction import Prediction
from .recommended import PredictionWithoutPeers, predict_with_peers, predict_without_peers
from .resumption import MeterInputs, State, export_fits, find_start_date, get_start_day, restore_peer_fits

Periods = Mapping[str, tuple[date, date]]


@dataclass(frozen=True)
class MeterFailure:
    """Why a meter has no prediction. `message` names the meter."""

    message: str
    is_insufficient_history: bool = False
    error: MeterwatchError | None = field(default=None, compare=False)
    """The exception that the model raised, if any."""


def uses_peers(settings: Settings) -> bool:
    return settings.preset != "classic" and "other_meters" in settings.features


def list_peer_candidates(site: Site, meters: Collection[str]) -> dict[str, list[str]]:
    """Return for each of `meters` the others that neither include it nor are part of it: those share its faults."""
    ancestors = {name: {name, *list_ancestors(name, site.main_meters)} for name in meters}
    return {
        name: [other for other in meters if other not in ancestors[name] and name not in ancestors[other]]
        for name in meters
    }


def predict_group(
    site: Site,
    periods: Periods,
    settings: Settings,
    requested: Collection[str],
    states: Mapping[str, State] | None,
    since: date | None = None,
    given: Mapping[str, Prediction] | None = None,
    map_jobs: Callable[..., Iterator[Any]] = starmap,
    report_progress: Callable[[], object] = lambda: None,
) -> tuple[dict[str, Prediction | MeterFailure], dict[str, State]]:
    """Predict each meter in `periods`, then correct the `requested` ones by the others' residuals.

    Return their results from the date `since` on, and those of the `states` that have changed. The results do not
    depend on `states`. If that is None, no state or checksum is kept, and `given` predictions may replace peers' fits.
    """
    given, aligner = given or {}, WeatherAligner(site.weather)
    inputs = {}
    for name in (name for name in periods if name not in given):
        state = None if states is None else states.get(name, {})
        inputs[name] = MeterInputs(site.select_meters(name), settings, periods[name], state, aligner)

    def list_peers(names: Collection[str]) -> dict[str, list[str]]:
        candidates = list_peer_candidates(site, names)
        return {name: candidates[name] if uses_peers(settings) else [] for name in names if name in requested}

    def map_meters(function: Callable[..., Any], jobs: Mapping[str, tuple[Any, ...]]) -> Iterator[tuple[str, Any]]:
        return zip(jobs, map_jobs(_catch_failure, [(name, function, *job) for name, job in jobs.items()]), strict=True)

    planned_start, results = date.min, {}
    if since and states:
        with suppress(Exception):  # the job of the meter that raised it reports it
            planned_start = find_start_date(inputs, list_peers(inputs), settings, since)
    for start in (planned_start, date.min):
        for name, result in map_meters(_predict_alone, {name: (each, start, since) for name, each in inputs.items()}):
            results[name] = result
            report_progress()
        own = {name: result for name, result in results.items() if isinstance(result, PredictionWithoutPeers)}
        # If a meter has failed, the others' peer corrections are refitted without it, to their whole histories.
        if len(own) == len(inputs) or not any(each.history.day_offset for each in own.values()):
            break

    residuals = {
        name: own[name].residuals if name in own else _restore_residuals(site, settings, given[name], period)
        for name, period in periods.items()
        if name in own or (name in given and uses_peers(settings))
    }
    peers = {name: names for name, names in list_peers(residuals).items() if name in own}
    histories = {name: each.history for name, each in own.items() if each.history.fits}
    peer_fits = restore_peer_fits(inputs, histories, peers) if histories else {}
    jobs = {
        name: (own[name], peer_fits.get(name), settings, [residuals[peer] for peer in names], since)
        for name, names in peers.items()
    }
    new_states = {name: {"without peers": export_fits(history, settings)} for name, history in histories.items()}
    for name, result in map_meters(_predict_with_peers, jobs):
        results[name], fits = (result, None) if isinstance(result, MeterFailure) else result
        if fits and name in new_states:
            new_states[name]["with peers"] = fits
    requested_results = {name: result for name, result in results.items() if name in requested}
    return requested_results, {
        name: state for name in new_states if (state := inputs[name].update_state(new_states[name]))
    }


def _catch_failure(meter: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Return `function(*arguments)`, or a `MeterFailure` for any exception, so that it stops no other meter."""
    try:
        return function(*arguments)
    except MeterwatchError as error:
        return MeterFailure(str(error) if str(error).startswith(f"{meter} ") else f"{meter}: {error}", error=error)
    except Exception as error:
        # An arbitrary exception may fail to unpickle in the parent process. A cause is not pickled.
        wrapped = MeterwatchError(f"{meter} could not be predicted: {type(error).__name__}: {error}")
        wrapped.__cause__ = error
        return MeterFailure(str(wrapped), error=wrapped)


def _predict_alone(inputs: MeterInputs, start: date, since: date | None) -> Prediction | PredictionWithoutPeers:
    history, settings = inputs.history, inputs.settings
    if settings.preset == "classic":  # its forest takes megabytes, so it is refitted instead of stored
        return predict_classic(history, settings, since)
    return predict_without_peers(history.select_days(get_start_day(history, start)), settings)


def _predict_with_peers(
    own: PredictionWithoutPeers, fits: Fits | None, settings: Settings, peers: list[PeerResiduals], since: date | None
) -> tuple[Prediction, StoredFits]:
    history = replace(own.history, fits=fits)
    return predict_with_peers(replace(own, history=history), settings, peers, since), export_fits(history, settings)


def _restore_residuals(
    site: Site, settings: Settings, prediction: Prediction, period: tuple[date, date]
) -> PeerResiduals:
    without_weather = replace(settings, features=frozenset({"time_of_day"}))
    history = History.from_site(site, without_weather, prediction.meter, period)
    predicted = prediction.frame["prediction_without_peers"].reindex(history.grid.timestamps)
    return PeerResiduals.from_prediction(history, history.grid.to_matrix(predicted.to_numpy()))
