"""Pages read the predictions that an evaluation stored, and fit only for other inputs."""

from dataclasses import replace

import pandas as pd

from core.models.predict import predict_meters
from core.service import predictions
from core.service.cache import SharedCache
from tests.support.storage import add_load, create_sample_site, import_meters


def test_a_stored_prediction_is_read_until_its_inputs_change(tmp_path, monkeypatch):
    service, fitted = create_sample_site(tmp_path, "Town"), []
    service.run_evaluation()
    monkeypatch.setattr(predictions, "_CACHE", SharedCache(12))
    monkeypatch.setattr(
        predictions, "predict_meters", lambda *arguments: fitted.append(arguments) or predict_meters(*arguments)
    )
    site, settings = service.load_site(), service.load_settings()
    pd.testing.assert_frame_equal(service.predict_meter("Gym").frame, predict_meters(site, settings)[0]["Gym"].frame)
    assert len(fitted) == 0

    service.predict_meters(["Gym"], replace(settings, features=settings.features - {"other_meters"}))
    assert len(fitted) == 1
    import_meters(service, add_load(site.meters["Gym"], 500, "2024-04-17 10:00", "2024-04-17 11:00"))
    assert service.predict_meter("Gym").frame["observed"].max() > 500
    assert len(fitted) == 2
