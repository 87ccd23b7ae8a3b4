from dataclasses import replace

from streamlit.testing.v1 import AppTest

from core.analytics.ledger import Ledger
from core.domain.tariff import Tariff
from tests.support.ledger import make_config, make_load, make_record


def show_ledger_totals(ledger):
    from pages.components.incident_list import show_totals

    show_totals(ledger.select_groups(lambda _: True), 0, ledger.config)


def test_waste_total_excludes_a_listed_withdrawn_record():
    withdrawn = replace(make_record("Gym", make_load(20.0, 10, 1), 1), is_withdrawn=True)
    ledger = Ledger([withdrawn, make_record("Pool", make_load(10.0, 40, 1), 2)], make_config({}, Tariff(0.5, 0), "£"))
    app = AppTest.from_function(show_ledger_totals, args=(ledger,), default_timeout=60).run()
    assert "**£120** of waste" in app.markdown[0].value
