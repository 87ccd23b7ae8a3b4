from datetime import date

import pytest
from streamlit.testing.v1 import AppTest

from core.domain.incident_record import Verdict
from tests.support.ledger import make_load, make_record


def show_inputs(incident):
    from datetime import date

    from pages.components.verdicts import _show_inputs

    _show_inputs(None, incident, [incident], date(2024, 6, 1), "test")


def select_fixed_verdict(day_count, is_open=False):
    """Return the app after selecting Fixed for an incident of `day_count` days from 11 January 2024."""
    incident = make_record("Gym", make_load(10.0, 10, day_count), 1, is_open=is_open).incident
    app = AppTest.from_function(show_inputs, args=(incident,), default_timeout=60).run()
    return app.button_group(key="verdict test").set_value(Verdict.FIXED).run()


@pytest.fixture(autouse=True)
def stub_user_email(monkeypatch):
    monkeypatch.setattr("pages.components.verdicts.get_user_email", lambda: "")


def test_ended_persistent_fault_requires_an_explicit_fix_date():
    app = select_fixed_verdict(21)
    assert (app.date_input[0].value, app.button(key="save test").disabled) == (None, True)
    app.date_input[0].set_value(date(2024, 1, 31)).run()
    assert not app.button(key="save test").disabled


@pytest.mark.parametrize(
    ("day_count", "is_open", "expected_date"), [(2, False, date(2024, 1, 12)), (21, True, date(2024, 6, 1))]
)
def test_short_or_open_fault_has_a_default_fix_date(day_count, is_open, expected_date):
    app = select_fixed_verdict(day_count, is_open)
    assert (app.date_input[0].value, app.button(key="save test").disabled) == (expected_date, False)
