"""Score detection by building-wise cross-validation: `python -m benchmarks.detection.evaluate DIRECTORY`.

Each meter is evaluated by the classifier that `train` fitted without it, and wrote to DIRECTORY.
"""

import argparse
from pathlib import Path
from unittest.mock import patch

import pandas as pd
from joblib import Memory, Parallel, delayed, parallel_config

from core.detection.classifier import Classifier
from core.detection.incidents import detect_incidents
from core.result import incidents_table

from .datasets import TIMEZONES
from .plausibility import score_plausibility
from .scenarios import FOLD_COUNT, Scenario, get_fold, predict_scenario
from .score import score_detection


def detect_out_of_fold(scenario, classifiers, predict):
    """Return the site of `scenario`, its faults, and the table of incidents that the folds' `classifiers` raise."""
    site, predictions, faults, _ = predict(scenario)
    incidents = []
    for fold in range(FOLD_COUNT):
        held_out = {name: each for name, each in predictions.items() if get_fold(site, name) == fold}
        with patch.object(Classifier, "load", return_value=classifiers[fold]), parallel_config("sequential"):
            incidents += detect_incidents(site, held_out)
    return site, faults, incidents_table(incidents)


def score_scenario(scenario, classifiers, predict):
    site, faults, incidents = detect_out_of_fold(scenario, classifiers, predict)
    if faults is not None:
        figures = score_detection(faults, incidents, len(site.meters), scenario.year)
        return figures | figures.pop("caught_by_kind_pct")
    series = {name: meter.readings.tz_convert(site.timezone) for name, meter in site.meters.items()}
    readings = pd.concat(series, names=["meter", "timestamp"]).reset_index(name="kwh")
    return score_plausibility(readings, incidents, scenario.year)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--datasets", nargs="+", choices=TIMEZONES, default=list(TIMEZONES))
    parser.add_argument("--seeds", nargs="+", type=int, default=range(5))
    parser.add_argument("--recipes", choices=["named", "other"], default="named")
    parser.add_argument("--variant", choices=["alone", "15min", "D"], default="")
    parser.add_argument("--year", type=int, default=2019)
    args = parser.parse_args()
    predict = Memory(args.directory, verbose=0).cache(predict_scenario)
    classifiers = [Classifier.load(args.directory / f"fold-{fold}.npz") for fold in range(FOLD_COUNT)]
    scenarios = [
        Scenario(dataset, recipes, seed, args.variant, args.year)
        for dataset in args.datasets
        for recipes, seed in [(None, 0), *((args.recipes, seed) for seed in args.seeds)]
    ]
    scores = Parallel(-1)(delayed(score_scenario)(each, classifiers, predict) for each in scenarios)
    table = pd.DataFrame(scores, [each.dataset for each in scenarios])
    print(table.groupby(level=0, sort=False).mean().T.round(1).to_string())


if __name__ == "__main__":
    main()
