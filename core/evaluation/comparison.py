"""Paired comparison of runs, with the same seeds on the same expanding-window splits."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from itertools import pairwise, product

import numpy as np
import pandas as pd

from ..domain.regressors import get_regressor_spec
from ..domain.time import DAY, WEEK
from ..errors import MeterwatchError
from .bootstrap import MIN_WEEKS, BootstrapScores
from .metrics import METRICS
from .runs import Run
from .study import Study

SEED_COUNT = 3
SPLIT_COUNT = 3
MAX_WEEKS = 52
_MAX_SUMMARY_RUNS = 3

Split = tuple[pd.Timestamp, pd.Timestamp]
"""The wall-clock start and exclusive end of a holdout period. The model is trained on the rows before it."""
SplitResult = tuple[pd.DataFrame, float]
"""The holdout predictions of one seed on one split, and the seconds that they took."""


@dataclass(frozen=True, eq=False)
class RunResult:
    scores: BootstrapScores
    seconds_per_split: float
    """The median, since the first split also fills caches that the others share."""


def make_forward_splits(study: Study) -> list[Split]:
    """Split the last half of `study` into whole weeks: at most `MAX_WEEKS`, and `MIN_WEEKS` if training allows."""
    start, end = study.span
    available_weeks = (end - start - study.min_training_span) // WEEK
    if available_weeks < 1:
        shortfall = study.min_training_span + WEEK - (end - start)
        message = f"A comparison needs a whole week to hold out, which takes {shortfall.days} more days of data."
        raise MeterwatchError(message, "learn_from" if getattr(study.settings, "learn_from", None) else None)
    week_count = min(available_weeks, max((end - start) // WEEK // 2, MIN_WEEKS), MAX_WEEKS)
    offsets = np.unique(np.linspace(week_count, 0, SPLIT_COUNT + 1).round())[::-1]
    return list(pairwise(end - int(offset) * WEEK for offset in offsets))


def find_latest_start(runs: Sequence[Run]) -> Run:
    """Return the run with the latest `learn_from`, whose splits leave every one of `runs` enough to train on."""
    return max(runs, key=lambda run: getattr(run.settings, "learn_from", None) or date.min)


@dataclass(eq=False)
class Comparison:
    """Caches every result, so that an interrupted evaluation resumes and equal runs are evaluated once."""

    study: Study
    split_results: dict[tuple[Run, Split], SplitResult] = field(default_factory=dict)
    run_results: dict[Run, RunResult] = field(default_factory=dict)
    failures: dict[Run, str] = field(default_factory=dict)

    @property
    def splits(self) -> list[Split]:
        return make_forward_splits(self.study)

    @property
    def holdout_period(self) -> tuple[pd.Timestamp, pd.Timestamp]:
        """The first and the last holdout day."""
        return self.splits[0][0], self.splits[-1][1] - DAY

    def list_pending_runs(self, runs: Sequence[Run]) -> list[Run]:
        return [run for run in runs if run not in self.run_results and run not in self.failures]

    def evaluate_runs(self, runs: Sequence[Run], progress: Callable[[float, Run], object] = lambda *_: None) -> None:
        """Evaluate the pending `runs`. `progress` is called before each split, and may raise to interrupt."""
        runs, splits = self.list_pending_runs(runs), self.splits
        for run_index, run in enumerate(runs):
            replicates = _vary_seed(run)
            keys = list(product(replicates, splits))
            try:
                for index, key in enumerate(keys):
                    progress((run_index + index / len(keys)) / len(runs), run)
                    if key not in self.split_results:
                        self.split_results[key] = self._evaluate_split(*key)
                by_seed = [[self.split_results[replicate, split] for split in splits] for replicate in replicates]
                self.run_results[run] = _aggregate_results(by_seed)
            except MeterwatchError as error:
                self.failures[run] = str(error)

    def build_report(self, runs: Sequence[Run]) -> pd.DataFrame:
        """Return a row for each evaluated run and metric, with its paired difference from the first of those runs."""
        runs = [run for run in runs if run in self.run_results]
        first_day, last_day = self.holdout_period
        rows: list[dict[str, object]] = []
        for run in runs:
            result, reference = self.run_results[run], self.run_results[runs[0]].scores
            scores = result.scores
            for metric in scores.by_seed.columns:
                change = scores.estimate_difference(reference, metric)
                rows.append(
                    {"run": run.name, "metric": metric, **scores.estimate_metric(metric)._asdict()}
                    | {"change": change.value, "change_low": change.low, "change_high": change.high}
                    | {"verdict": "reference" if run is runs[0] else scores.classify_difference(reference, metric)}
                    | {"seed_min": scores.by_seed[metric].min(), "seed_max": scores.by_seed[metric].max()}
                    | {"seeds": len(scores.by_seed), "weeks": scores.week_count}
                    | {"seconds_per_trial": result.seconds_per_split}
                    | {"held_out_from": f"{first_day:%Y-%m-%d}", "held_out_until": f"{last_day:%Y-%m-%d}"}
                    | {"compared_with": runs[0].name, "differs_by": "; ".join(run.list_changes(runs[0]))}
                    | {"settings": "; ".join(map(": ".join, run.parameters.items()))}
                )
        return pd.DataFrame(rows)

    def _evaluate_split(self, run: Run, split: Split) -> SplitResult:
        start_time = time.perf_counter()
        rows = self.study.with_settings(run.settings, run.calendar).predict_holdout(*split)
        weeks = (rows["time"] - self.holdout_period[0]) // WEEK
        return rows.assign(week=weeks), time.perf_counter() - start_time


def summarize_comparison(report: pd.DataFrame, metric: str, runs: Sequence[Run]) -> str:
    """Return the size of the largest clear changes of `metric` in `report`, the `Comparison.build_report` of `runs`."""
    rows, by_name = report[report["metric"] == metric], {run.name: run for run in runs}
    reference, baseline = by_name[rows["run"].iloc[0]], rows["value"].iloc[0]
    clear = rows[rows["verdict"].isin(["better", "worse"])].sort_values("change", key=abs, ascending=False)
    sentences = []
    for name, change in clear[["run", "change"]].head(_MAX_SUMMARY_RUNS).to_numpy():
        if metric == "r2" or not baseline:
            effect = f"{'raises' if change > 0 else 'lowers'} {METRICS[metric].label} by about {abs(change):.2g}"
        else:
            amount = f"about {abs(change) / baseline:.0%}" if abs(change) >= 0.01 * baseline else "under 1%"
            effect = f"adds {amount} to the error" if change > 0 else f"takes {amount} off the error"
        sentences.append(f"{by_name[name].describe_change(reference)} {effect}.")
    if not sentences and (rows["verdict"] == "no clear difference").any():
        subject = by_name[rows["run"].iloc[1]].describe_change(reference) if len(rows) == 2 else None
        return f"{subject} makes no clear difference." if subject else "None of these makes a clear difference."
    return " ".join(sentences)


def describe_comparison(report: pd.DataFrame, metric: str) -> str:
    """Return the verdicts on `metric` in a `Comparison.build_report`, as prose."""
    rows = report[report["metric"] == metric]
    reference, others = rows["run"].iloc[0], rows.iloc[1:]
    if others.empty:
        return f'Only "{reference}" has been tried so far. Try other settings, to compare with it.'
    if (week_count := rows["weeks"].iloc[0]) < MIN_WEEKS:
        return f"Too little data: a verdict needs {MIN_WEEKS} held-out weeks, and this has {week_count}."
    sentences = [
        f'{_join_quoted(names)} {"is" if len(names) == 1 else "are"} {verdict} than "{reference}".'
        for verdict in ("better", "worse")
        if len(names := others["run"][others["verdict"] == verdict])
    ]
    if len(inconclusive := others["run"][others["verdict"] == "no clear difference"]):
        subject = _join_quoted(inconclusive) if len(inconclusive) <= 2 else f"the other {len(inconclusive)} runs"
        suffix = f"for {subject}" if sentences else f'from "{reference}"'
        sentences.append(f"There is no clear difference {suffix}.")
    verdicts_by_run = report.groupby("run", sort=False)["verdict"].agg(set)
    if conflicting := [str(run) for run, verdicts in verdicts_by_run.items() if {"better", "worse"} <= verdicts]:
        sentences.append(f"The metrics disagree about {_join_quoted(conflicting)}.")
    return f"By {METRICS[metric].label}, {sentences[0][0].lower()}{' '.join(sentences)[1:]}"


def _join_quoted(names: Iterable[str]) -> str:
    *leading, last = (f'"{name}"' for name in names)
    return f"{', '.join(leading)} and {last}" if leading else last


def _vary_seed(run: Run) -> list[Run]:
    """Return `run` with `SEED_COUNT` consecutive seeds, or unchanged if its regressor takes no seed."""
    settings = run.settings
    if get_regressor_spec(settings.model).parameter_group != "forest":
        return [run]
    forests = (replace(settings.forest, seed=(settings.forest.seed + step) % 2**31) for step in range(SEED_COUNT))
    return [replace(run, settings=replace(settings, forest=forest)) for forest in forests]


def _aggregate_results(by_seed: list[list[SplitResult]]) -> RunResult:
    frames = [pd.concat(rows for rows, _ in results) for results in by_seed]
    if frames[0].empty:
        raise MeterwatchError("The holdout weeks have no readings. Select another meter.")
    observed, weeks = frames[0]["observed"].to_numpy(float), frames[0]["week"].to_numpy()
    scores = BootstrapScores.from_predictions(observed, [frame["predicted"].to_numpy(float) for frame in frames], weeks)
    return RunResult(scores, float(np.median([seconds for results in by_seed for _, seconds in results])))
