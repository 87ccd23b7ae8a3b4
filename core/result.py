"""The result of the pipeline, and its two tables."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from .domain.incident import Incident
from .domain.site import Site
from .io.csv_output import to_csv
from .io.files import write_files_atomically
from .models.daily_sums import DailySums
from .models.group import MeterFailure
from .models.prediction import Prediction

INCIDENT_COLUMNS = [
    *("meter", "start", "end", "raised", "kind", "score", "excess"),
    *("unit", "cost", "co2_kg", "yearly_cost", "status", "sentence", "checks", "excess_lower", "excess_upper"),
]


@dataclass(frozen=True, eq=False)
class Result:
    """Each meter of `site` is in either `predictions` or `failures`."""

    site: Site
    predictions: Mapping[str, Prediction]
    incidents: list[Incident]
    failures: dict[str, MeterFailure]
    daily_sums: Mapping[str, DailySums] = field(default_factory=dict, repr=False)

    @property
    def notes(self) -> list[str]:
        """The failures, then the caveats on the other meters."""
        notes = [failure.message for failure in self.failures.values()]
        if provisional := [name for name, prediction in self.predictions.items() if prediction.is_provisional]:
            subject = "The result is" if len(provisional) == len(self.predictions) else f"{', '.join(provisional)}:"
            notes.append(f"{subject} provisional, since the training period is shorter than a year.")
        for name, prediction in self.predictions.items():
            notes += [f"{name}: {note}" for note in prediction.notes]
            if prediction.judged.empty:
                notes.append(f"{name}: no reading follows the training period, so nothing was evaluated.")
            if spans := [[each.tz_convert(self.site.timezone) for each in span] for span in prediction.screened_spans]:
                periods = ", ".join(f"{start:%Y-%m-%d %H:%M} to {end:%Y-%m-%d %H:%M}" for start, end in spans)
                notes.append(f"{name}: excluded from training as old faults: {periods}.")
        if any(incident.cost and incident.uses_default_prices for incident in self.incidents):
            notes.append("Costs and CO2 use default prices and emission factors.")
        return notes

    def save(self, folder: str | Path) -> None:
        """Write or replace `predictions.csv` and `incidents.csv` in the directory `folder`."""
        directory = Path(folder)
        directory.mkdir(parents=True, exist_ok=True)
        tables = {
            "predictions": predictions_table(self.site, self.predictions),
            "incidents": incidents_table(self.incidents),
        }
        write_files_atomically({directory / f"{name}.csv": to_csv(table) for name, table in tables.items()})


def predictions_table(site: Site, predictions: Mapping[str, Prediction]) -> pd.DataFrame:
    """Return one row for each evaluated interval, with timestamps in the site's time zone."""
    frames = [prediction.judged[["observed", "predicted", "lower", "upper"]] for prediction in predictions.values()]
    if not frames:
        return pd.DataFrame(columns=["meter", "timestamp", "observed", "predicted", "lower", "upper"])
    table = pd.concat(frames)
    table.insert(0, "timestamp", pd.DatetimeIndex(table.index).tz_convert(site.timezone))
    codes = np.repeat(np.arange(len(frames)), [len(frame) for frame in frames])
    table.insert(0, "meter", pd.Series(pd.Categorical.from_codes(codes, pd.Index(predictions)), table.index))
    return table.reset_index(drop=True)


def incidents_table(incidents: Iterable[Incident], get_display_name: Callable[[str], str] = str) -> pd.DataFrame:
    """Return one row an incident, with no blank cell. A sub-meter's row omits the cost that a main meter's includes."""
    rows = [
        (
            get_display_name(each.meter),
            *(each.start, each.end, each.raised, str(each.kind), each.score, each.excess, each.unit),
            *(
                each.counted_cost,
                each.co2_kg - each.duplicate_co2_kg,
                0.0 if each.counted_in else each.yearly_cost or 0.0,
            ),
            *("open" if each.is_open else "ended", each.format_sentence(get_display_name), " ".join(each.checks)),
            *(each.excess if bound is None else bound for bound in (each.excess_lower, each.excess_upper)),
        )
        for each in incidents
    ]
    decimals = {"score": 3, "cost": 2, "co2_kg": 2, "yearly_cost": 0}
    decimals |= dict.fromkeys(("excess", "excess_lower", "excess_upper"), 4)
    return pd.DataFrame(rows, columns=INCIDENT_COLUMNS).round(decimals)
