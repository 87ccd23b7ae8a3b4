"""Run the detectors and the rules on each meter's prediction, and return incidents. No model is refitted."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from ..arrays import count_common_prefix
from ..domain.config import DEFAULT_SENSITIVITY
from ..domain.incident import Incident
from ..domain.incident_costs import price_incidents
from ..domain.incident_kind import Kind
from ..domain.meter import OUTPUT_ROLES
from ..domain.site import Feedback, Site
from ..domain.time import DAY
from ..errors import require_choice
from ..models.prediction import Prediction
from ..parallel import map_parallel
from .association import track_incidents
from .checkpoint import Checkpoint, DetectionState, LossCheckpoint
from .classifier import Classifier, detect_abnormal_use
from .detector import Detector
from .generation import compute_output_reference, find_lost_output
from .meter_faults import detect_frozen_readings, detect_missing_readings
from .output_days import list_output_peers
from .plain_faults import detect_closures, detect_heating_failures, detect_sustained_excess
from .records import detect_records
from .residuals import Residuals
from .resumption import compute_input_checksums, crop_to_lookback, get_feedback_cells
from .rules.merging import match_rules, merge_matches, remove_catch_ups
from .sizing import build_incident, refine_excess
from .statistics import EXTREME_LOOKBACK_DAYS
from .sub_meters import attribute_to_sub_meters
from .tracker import IncidentTracker

DETECTORS: tuple[Detector, ...] = (
    detect_frozen_readings,
    detect_missing_readings,
    detect_abnormal_use,
    detect_records,
    detect_heating_failures,
    detect_closures,
    detect_sustained_excess,
)
"""Alarms at the same cell are processed in this order."""
ALERTS_PER_METER_YEAR = {1: 1.5, 2: 2.5, 3: 4, 4: 7, 5: 12}
"""By sensitivity, the mean rate of incidents on real buildings to which the classifier's thresholds are calibrated."""
FALSE_ALARM_MARGIN = 1.5
LATE_READING_DAYS = 14
"""A checkpoint has the daily extremes to resume this far back. An earlier day needs a longer warm-up."""


def detect_incidents(
    site: Site,
    predictions: Mapping[str, Prediction],
    sensitivity: int = DEFAULT_SENSITIVITY,
    on_error: Callable[[str, Exception], None] | None = None,
) -> list[Incident]:
    """Return the incidents of the evaluation period in the order raised, at the site's prices.

    If detection fails on a meter, `on_error` receives its name and the exception; by default that is raised.
    """
    require_choice("sensitivity", sensitivity, ALERTS_PER_METER_YEAR)
    sub_meters = list_sub_meters(site, [name for name, each in predictions.items() if not each.is_profile])
    last_timestamp = find_last_timestamp(site) if predictions else None
    jobs = []
    for name, prediction in predictions.items():
        subs = [predictions[each] for each in sub_meters.get(name, ())]
        related = site.select_meters(*list_related_meters(site, name, sub_meters))
        jobs.append((related, prediction, subs, sensitivity, last_timestamp))
    incidents: list[Incident] = []
    for name, result in zip(predictions, map_parallel(detect_meter_incidents, jobs), strict=True):
        if not isinstance(result, Exception):
            incidents += result.incidents
        elif on_error:
            on_error(name, result)
        else:
            raise result
    return sort_and_price(incidents, site)


def sort_and_price(incidents: Iterable[Incident], site: Site) -> list[Incident]:
    return price_incidents(sorted(incidents, key=lambda incident: (incident.raised, incident.meter)), site)


def list_sub_meters(site: Site, trained_meters: Iterable[str]) -> dict[str, list[str]]:
    """Return for each main meter the sub-meters among `trained_meters` to which its incidents can be attributed."""
    sub_meters, candidates = defaultdict(list), set(trained_meters)
    for sub, main in site.main_meters.items():
        if sub in candidates and site.meters[sub].unit == site.meters[main].unit:
            sub_meters[main].append(sub)
    return dict(sub_meters)


def list_related_meters(site: Site, name: str, sub_meters: Mapping[str, list[str]]) -> list[str]:
    """Return the meters that detection on the meter `name` reads, starting with itself."""
    peers = list_output_peers(site, name) if site.meters[name].role in OUTPUT_ROLES else ()
    return [name, *sub_meters.get(name, ()), *peers]


def find_last_timestamp(site: Site) -> pd.Timestamp:
    """Return the start of the newest interval of any meter."""
    return max(pd.DatetimeIndex(meter.readings.index)[-1] for meter in site.meters.values() if len(meter.readings))


def detect_meter_incidents(
    site: Site,
    prediction: Prediction,
    sub_meters: list[Prediction],
    sensitivity: int,
    last_timestamp: pd.Timestamp,
    state: DetectionState = DetectionState(),
) -> DetectionState | Exception:
    """Return the new state of a meter, or the exception. An earlier `state` saves time, and changes no incident."""
    try:
        context, matches = match_rules(site, prediction, last_timestamp)
        classified: list[Incident] = []
        checkpoint, loss_checkpoint = Checkpoint(), LossCheckpoint()
        if not prediction.is_profile:
            padded = _pad_prediction(site, context.prediction, last_timestamp)
            checkpoint = _resume_detectors(site, padded, sub_meters, sensitivity, state.checkpoint)
            if context.meter.role in OUTPUT_ROLES:
                classified, loss_checkpoint = find_lost_output(site, prediction, sensitivity, state.loss_checkpoint)
            classified = sorted([*checkpoint.incidents, *classified], key=lambda incident: incident.raised)
        feedback = site.get_feedback(prediction.meter)
        incidents = merge_matches(context, matches, [each for each in classified if not is_suppressed(each, feedback)])
        unsuppressed = tuple(incident for incident in incidents if not is_suppressed(incident, feedback))
        return DetectionState(unsuppressed, checkpoint, loss_checkpoint)
    except Exception as error:  # returned, since raising would cancel the other meters' jobs
        return error


def _resume_detectors(
    site: Site, prediction: Prediction, sub_meters: list[Prediction], sensitivity: int, checkpoint: Checkpoint
) -> Checkpoint:
    """Keep the incidents of `checkpoint` that no changed day can affect, and detect the later ones."""
    whole, feedback = Residuals.from_prediction(site, prediction), site.get_feedback(prediction.meter)
    checksums = compute_input_checksums(whole, prediction, sub_meters, feedback, sensitivity)
    last_day, slots = count_common_prefix(checkpoint.checksums, checksums), whole.slots_per_day
    whole = replace(whole, extremes=checkpoint.extremes.select_days(0, last_day))
    while True:
        resume_day = checkpoint.find_resume_day(last_day)
        residuals = crop_to_lookback(whole, resume_day)
        trackers = _run_detectors(residuals, feedback, sensitivity)
        incidents = _build_incidents(site, prediction, trackers, sub_meters)
        cells = ((residuals.offset + each.span_start, residuals.offset + each.span_end) for each in trackers)
        spans = [(max(start // slots, 0), -(-end // slots)) for start, end in cells]
        # A new incident may start before it is raised, and so overlap a kept one or need an earlier lookback.
        if (last_day := min((start for start, _ in spans), default=resume_day)) >= resume_day:
            break
    kept_count = sum(end <= resume_day for _, end in checkpoint.spans)
    all_incidents, all_spans = (
        (*checkpoint.incidents[:kept_count], *incidents),
        (*checkpoint.spans[:kept_count], *spans),
    )
    updated = Checkpoint(checksums, all_incidents, all_spans)
    first_day = updated.find_resume_day(len(checksums) - LATE_READING_DAYS) - EXTREME_LOOKBACK_DAYS
    return replace(updated, extremes=whole.extremes.select_days(first_day, len(checksums)))


def _run_detectors(residuals: Residuals, feedback: Feedback, sensitivity: int) -> list[IncidentTracker]:
    classifier = Classifier.load()
    threshold = float(classifier.to_scores(classifier.thresholds[sensitivity - 1]))
    # Output follows the sun, which the model of consumption does not. `find_lost_output` evaluates it instead.
    detectors = (detect_missing_readings,) if residuals.meter.role in OUTPUT_ROLES else DETECTORS
    alarms = [alarm for detector in detectors for alarm in detector(residuals, threshold)]
    new_normal_cells, confirmed_cells = get_feedback_cells(residuals, feedback)
    trackers = track_incidents(residuals, alarms, threshold, new_normal_cells)
    refine_excess(trackers, confirmed_cells)
    return trackers


def _build_incidents(
    site: Site, prediction: Prediction, trackers: list[IncidentTracker], sub_meters: list[Prediction]
) -> list[Incident]:
    if not trackers:
        return []
    frame, rows = prediction.frame, slice(-len(trackers[0].residuals.grid.timestamps), None)
    errors = frame["observed"].to_numpy()[rows] - frame["prediction_without_peers"].to_numpy()[rows]
    sub_residuals = {
        each.meter: Residuals.from_prediction(site, remove_catch_ups(site, each)[0].prediction) for each in sub_meters
    }
    return [
        attribute_to_sub_meters(build_incident(tracker, trackers[:index], errors), tracker, sub_residuals)
        for index, tracker in enumerate(trackers)
    ]


def compute_incident_reference(
    site: Site, prediction: Prediction, incident: Incident, sensitivity: int
) -> pd.DataFrame:
    """Return `observed`, `reference` and `is_abnormal` for each interval of `prediction`.

    `observed - reference` sums to the excess over the abnormal intervals. For an incident that these detectors do not
    raise, such as a withdrawn one, the reference is the prediction and its whole period is abnormal.
    """
    if incident.kind == Kind.LOST_OUTPUT:
        return compute_output_reference(site, prediction, incident, sensitivity)
    frame = prediction.frame
    reference, is_abnormal = (
        frame["predicted"].to_numpy(),
        (frame.index >= incident.start) & (frame.index < incident.end),
    )
    residuals, feedback = Residuals.from_prediction(site, prediction), site.get_feedback(prediction.meter)
    for tracker in [] if prediction.is_profile else _run_detectors(residuals, feedback, sensitivity):
        if tracker.sign and residuals.get_timestamp(tracker.raised_row) == incident.raised:
            cells = residuals.grid.cell_indices // residuals.intervals_per_cell
            totals = np.where(np.isnan(tracker.excess), tracker.reference, residuals.observed - tracker.excess)
            # Within a cell, the reference follows the shape of the prediction.
            shape = reference - np.bincount(cells, reference)[cells] / np.bincount(cells)[cells]
            reference, is_abnormal = totals[cells] / residuals.intervals_per_cell + shape, tracker.is_abnormal[cells]
    return pd.DataFrame({"observed": frame["observed"], "reference": reference, "is_abnormal": is_abnormal})


def is_suppressed(incident: Incident, feedback: Feedback) -> bool:
    """Return whether an earlier false alarm of the same kind was about as large as `incident`, or larger."""
    return any(
        kind == incident.kind and end < incident.raised and abs(incident.excess) <= FALSE_ALARM_MARGIN * abs(excess)
        for kind, excess, end in feedback.false_alarms
    )


def _pad_prediction(site: Site, prediction: Prediction, last_timestamp: pd.Timestamp) -> Prediction:
    """Append missing readings up to the site's `last_timestamp`, so that a meter that has stopped is detected."""
    frame, interval = prediction.frame, site.meters[prediction.meter].interval
    if last_timestamp - frame.index[-1] < interval:
        return prediction
    start, end = (each.tz_convert(site.timezone) for each in (frame.index[-1], last_timestamp))
    if interval == DAY:
        padding = pd.date_range(start, end - interval, freq="D", unit=start.unit)
    else:
        padding = pd.date_range(start, end, freq=interval, unit=start.unit)
    return replace(prediction, frame=frame.reindex(frame.index.append(padding[1:].tz_convert("UTC"))))
