"""Derive the classifier's weights and thresholds: `python -m benchmarks.detection.train DIRECTORY`.

It writes core/detection/classifier.npz. DIRECTORY caches the predictions, and gets one classifier for each fold of the
buildings, which `evaluate` uses. Empty it after a change to the models or the statistics.
"""

import sys
import warnings
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from core.detection.classifier import CLASSIFIER_PATH, Classifier
from core.detection.incidents import ALERTS_PER_METER_YEAR
from core.detection.residuals import Residuals
from core.detection.statistics import compute_statistics

from .datasets import HEATING_DATASETS, TIMEZONES
from .evaluate import detect_out_of_fold
from .scenarios import FOLD_COUNT, Scenario, get_fold, predict_scenario
from .score import match_faults

VARIANTS = [
    *(("mixed", variant) for variant in ("", "", "", "", "alone", "short", "bare", "shared")),
    *(("random", variant) for variant in ("", "", "alone", "shared", "D", "4h")),
    ("mixed", "D"),
]
SCENARIOS = [
    Scenario(dataset, recipes, 100 + 2 * index + year % 2, variant, year)
    for index, (recipes, variant) in enumerate(VARIANTS)
    for year in (2018, 2019)
    for dataset in TIMEZONES
]
HIDDEN_LAYERS = (128, 48)
INPUT_NOISE = 0.25
NEGATIVE_WEIGHT = 2
UNLABELLED_FAULT_FRACTION = 0.008
"""The top-scoring fraction of normal two-day blocks is dropped, or the network would learn real faults as normal."""
RANGE_COVERAGE = 0.85


def build_rows(scenario, predict):
    """Return the statistics and a table of `label` (0 normal, 1 high, 2 low), `bag`, `weight` and `fold` by row.

    A bag is one fault's first four days, or two normal days. Unremarkable normal rows are subsampled and reweighted.
    """
    site, predictions, faults, changes = predict(scenario)
    generator, matrices, tables = np.random.default_rng(scenario.seed), [], []
    for name, prediction in predictions.items():
        residuals = Residuals.from_prediction(site, prediction)
        slots, first = residuals.slots_per_day, residuals.evaluation_start
        change = np.nan_to_num(residuals.grid.to_matrix(changes[name].reindex(residuals.grid.timestamps).to_numpy()))
        change = change.ravel().round(3)
        labels, bags = np.zeros(len(residuals), int), -1 - np.arange(len(residuals)) // (2 * slots)
        is_used = ~np.isnan(residuals.values)
        for index, fault in enumerate(faults[faults["meter"] == name].itertuples()):
            start = residuals.get_cell(fault.start) - (slots < 24)
            cells = start + np.flatnonzero(change[start : residuals.get_cell(fault.end) + 1])
            if not len(cells):
                continue
            is_used[cells[0] : cells[-1] + 1 + slots] = False
            if fault.kind != "frozen_meter" or not residuals.observed[cells].any():  # a rule detects the others
                cells = cells[(cells < cells[0] + 4 * slots) & (change[cells] * fault.excess > 0)]
                cells = cells[len(cells) // 4 :]
                labels[cells], bags[cells], is_used[cells] = 1 if fault.excess > 0 else 2, index, True
        statistics, labels = compute_statistics(residuals).T, labels[first:]
        salience = np.abs(statistics[:, :10]).max(1) + np.abs(statistics).mean(1)
        rate = np.clip(0.3 * (salience / np.quantile(salience, 0.95)) ** 4, 0.01 * 24 / slots, 0.6)
        rate[labels > 0] = 1
        is_kept = is_used[first:] & (generator.random(len(rate)) < rate)
        matrices.append(statistics[is_kept].astype(np.float16))
        table = pd.DataFrame({"label": labels, "bag": bags[first:], "weight": 1 / rate})[is_kept]
        tables.append(table.assign(fold=get_fold(site, name), seed=scenario.seed, meter=name, dataset=scenario.dataset))
    return np.concatenate(matrices), pd.concat(tables)


def fit_network(statistics, rows, excluded_fold):
    """Return the layers of a network fitted by multiple-instance learning: a bag counts by its highest-scoring rows."""
    is_used = (rows["fold"] != excluded_fold).to_numpy()
    statistics, rows = statistics[is_used], rows[is_used]
    labels, bags, weights = (rows[column].to_numpy() for column in ("label", "bag", "weight"))
    sample = statistics[::20].astype(np.float32)
    mean, scale, is_fault = sample.mean(0), sample.std(0) + 0.02, labels > 0
    emphasis = np.where(rows["dataset"].isin(HEATING_DATASETS), 1.5, 1)  # they have fewer meters and faults
    attention = np.where(is_fault, 1 / np.bincount(bags)[bags], weights)
    warnings.simplefilter("ignore", ConvergenceWarning)  # each call of `fit` runs one epoch
    generator, is_trusted = np.random.default_rng(excluded_fold), np.ones(len(rows), bool)
    network = MLPClassifier(HIDDEN_LAYERS, alpha=0.02, batch_size=512, random_state=excluded_fold)
    for iteration in range(3):
        probabilities = attention * emphasis
        probabilities[~is_fault] *= NEGATIVE_WEIGHT * probabilities[is_fault].sum() / probabilities[~is_fault].sum()
        probabilities *= is_trusted
        for epoch in range(6):
            network.set_params(learning_rate_init=2e-3 * 0.8 ** (6 * iteration + epoch), max_iter=1, warm_start=True)
            batch = generator.choice(len(rows), 300_000, p=probabilities / probabilities.sum())
            noise = INPUT_NOISE * generator.standard_normal((len(batch), len(mean)), np.float32)
            network.fit((statistics[batch] - mean) / scale + noise, labels[batch])
        layers = [np.c_[matrix.T, bias] for matrix, bias in zip(network.coefs_, network.intercepts_, strict=True)]
        layers[0][:, :-1] /= scale
        layers[0][:, -1] -= layers[0][:, :-1] @ mean
        layers[-1] = layers[-1][1:] - layers[-1][0]
        classifier = Classifier(layers, np.zeros(5), 0, np.zeros(2))
        log_odds = np.hstack([classifier.predict_log_odds(chunk.T) for chunk in np.array_split(statistics, 50)])
        log_odds = np.where(is_fault, log_odds[np.maximum(labels - 1, 0), np.arange(len(rows))], log_odds.max(0))
        maxima = pd.Series(log_odds).groupby(bags).transform("max").to_numpy()
        attention = np.exp(log_odds - maxima) * weights
        attention /= np.bincount(bags, attention)[bags]
        limit = np.quantile(pd.Series(maxima[~is_fault]).groupby(bags[~is_fault]).max(), 1 - UNLABELLED_FAULT_FRACTION)
        is_trusted = is_fault | (maxima < limit)
    return layers


def calibrate_thresholds(classifiers, predict):
    """Return the log-odds that give `ALERTS_PER_METER_YEAR` on electricity, and the offset for heating, out of fold."""
    grid, counts = [4.5, 3.2, 2.6, 2.1, 1.5, 0.5], []
    for threshold in grid:
        candidates = [replace(each, thresholds=np.full(5, threshold)) for each in classifiers]
        results = Parallel(-1)(delayed(detect_out_of_fold)(Scenario(name), candidates, predict) for name in TIMEZONES)
        for site, _, incidents in results:
            count = (incidents["kind"] != "no data").sum()
            counts.append((site.name in HEATING_DATASETS, threshold, count, len(site.meters)))
    totals = pd.DataFrame(counts).groupby([0, 1], sort=False).sum()
    rates = totals[2] / totals[3]
    electricity, heating = (np.interp([*ALERTS_PER_METER_YEAR.values()], rates[each], grid) for each in (False, True))
    return electricity, heating[2] - electricity[2]


def calibrate_range(classifiers, predict):
    """Return the conformal quantiles of the sizing error on the training faults, out of fold."""
    candidates = [replace(each, range_quantiles=np.array([-1.0, 1.0])) for each in classifiers]
    scenarios = [each for each in SCENARIOS if (each.recipes, each.variant, each.year) == ("mixed", "", 2019)]
    results = Parallel(-1)(delayed(detect_out_of_fold)(each, candidates, predict) for each in scenarios)
    hits = pd.concat([match_faults(faults, incidents) for _, faults, incidents in results])
    hits = hits[
        (hits["kind"] != "frozen_meter") & (hits["excess_lower"] != 0) & (hits["excess"] * hits["excess_reported"] > 0)
    ]
    uncertainty = np.log(hits["excess_lower"] / hits["excess_reported"]).abs()
    errors = np.log(hits["excess"] / hits["excess_reported"]) / uncertainty
    return np.nanquantile(errors, [(1 - RANGE_COVERAGE) / 2, (1 + RANGE_COVERAGE) / 2])


def fit_networks(predict):
    """Return the layers of one network for each excluded fold, then those of one that excludes none."""
    matrices, tables = zip(*Parallel(-1)(delayed(build_rows)(each, predict) for each in SCENARIOS), strict=True)
    statistics, rows = np.concatenate(matrices), pd.concat(tables)
    rows["bag"] = rows.groupby(["seed", "meter", "bag"]).ngroup()
    return Parallel(-1)(delayed(fit_network)(statistics, rows, fold) for fold in range(FOLD_COUNT + 1))


def main():
    directory = Path(sys.argv[1])
    memory = Memory(directory, verbose=0)
    predict = memory.cache(predict_scenario)
    networks = memory.cache(fit_networks, ignore=["predict"])(predict)
    classifiers = [Classifier(layers, np.zeros(5), 0, np.zeros(2)) for layers in networks]
    thresholds, heating_offset = calibrate_thresholds(classifiers, predict)
    classifiers = [replace(each, thresholds=thresholds, heating_offset=heating_offset) for each in classifiers]
    range_quantiles = calibrate_range(classifiers, predict)
    paths = [*(directory / f"fold-{fold}.npz" for fold in range(FOLD_COUNT)), CLASSIFIER_PATH]
    for classifier, path in zip(classifiers, paths, strict=True):
        replace(classifier, range_quantiles=range_quantiles).save(path)
    print(f"Thresholds: {thresholds.round(2)}, +{heating_offset:.2f}. Range quantiles: {range_quantiles.round(2)}.")


if __name__ == "__main__":
    main()
