from streamlit.testing.v1 import AppTest

from core.domain.regressors import REGRESSORS, RegressorSpec


def show_inputs():
    from core.domain.settings import Settings
    from pages.components.explore.model_inputs import edit_hyperparameters, select_model

    edit_hyperparameters(Settings(model=select_model("forest", "test")), "test")


def test_registered_regressor_is_listed_with_only_its_own_inputs(monkeypatch):
    monkeypatch.setitem(REGRESSORS, "knn", RegressorSpec("Nearest neighbours"))
    app = AppTest.from_function(show_inputs, default_timeout=60).run()
    assert "Nearest neighbours" in app.button_group(key="test model").options
    assert "Trees" in [field.label for field in app.number_input]

    app.button_group(key="test model").set_value("knn").run()
    assert not app.number_input
    assert [caption.value for caption in app.caption] == ["This model has no settings."]
