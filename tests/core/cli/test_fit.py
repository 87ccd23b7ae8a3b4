import json

import pytest
from typer.testing import CliRunner

from core.cli import app
from core.models.regressors.linear import DivergenceError
from core.service.demo import RIDERSHIP_PATH


def run_fit(options):
    arguments = ["fit", str(RIDERSHIP_PATH), "--target", "entries", *options.split()]
    return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout


def test_json_has_held_out_figures_only_with_a_time():
    without_time = json.loads(run_fit("--features station,rain --model linear --json"))
    with_time = json.loads(run_fit("--features rain,station --model linear --time time --series station --json"))
    assert "held_out" not in without_time
    assert with_time["r2_in_sample"] == without_time["r2_in_sample"]
    assert with_time["held_out"]["from"] == "2026-06-01"
    assert with_time["r2_held_out"] != with_time["r2_in_sample"]


def test_closed_dates_set_the_holiday_feature():
    output = run_fit("--features station,holiday --model linear --time time --closed 2026-05-25")
    assert "In-sample" in output
    assert float(next(line for line in output.splitlines() if line.startswith("holiday")).split()[1]) < 0


def test_diverging_learning_rate_raises():
    with pytest.raises(DivergenceError, match=r"learning.rate.* 3"):
        run_fit("--features rain --model linear --learning-rate 3")
