from dataclasses import replace

import numpy as np
import pytest

from core.detection import incidents
from core.domain.settings import Settings
from core.pipeline import run_pipeline
from tests.support.buildings import LEARN_UNTIL, SETTINGS, make_site, modify_readings, simulate_building

SCHOOL = modify_readings(simulate_building(), "2024-06-14 19:00", "2024-06-17 05:00", 40)
CLASSIC = Settings.of("classic", learn_until=LEARN_UNTIL)


def test_a_sparse_meter_fails_alone_in_classic():
    sparse = modify_readings(simulate_building("Sparse", seed=1), "2024", "2025", lambda _: np.nan, hours=[3])
    result = run_pipeline(make_site(sparse, SCHOOL, settings=CLASSIC))
    assert (list(result.predictions), list(result.failures)) == (["School"], ["Sparse"])
    assert result.incidents == run_pipeline(make_site(SCHOOL, settings=CLASSIC)).incidents != []
    assert "Sparse" in result.notes[0]


def test_a_detector_error_fails_only_its_meter(monkeypatch):
    def detect_or_raise(residuals, threshold):
        if residuals.meter.name == "Hall":
            raise ZeroDivisionError
        return []

    monkeypatch.setattr(incidents, "DETECTORS", (*incidents.DETECTORS, detect_or_raise))
    result = run_pipeline(make_site(simulate_building("Hall", seed=1), SCHOOL, settings=SETTINGS))
    assert [incident.meter for incident in result.incidents] == list(result.predictions) == ["School"]
    assert "ZeroDivisionError" in result.failures["Hall"].message
    assert not result.failures["Hall"].is_insufficient_history


def test_each_meter_uses_its_own_settings():
    site = make_site(SCHOOL, replace(SCHOOL, name="Hall"), settings=SETTINGS).with_meter_config(
        "Hall", settings=CLASSIC
    )
    frames = {name: prediction.judged for name, prediction in run_pipeline(site).predictions.items()}
    widths = {name: frame["upper"] - frame["lower"] for name, frame in frames.items()}
    assert widths["Hall"].std() == pytest.approx(0, abs=1e-4)
    assert widths["School"].std() > 0.1
