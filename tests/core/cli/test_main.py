"""The entry point, in a subprocess."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.meter_files import make_csv


def run_python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    options = {"cwd": Path(__file__).parents[3], "env": os.environ | environment, "encoding": "utf-8"}
    return subprocess.run(command, capture_output=True, **options)


def test_standard_output_is_utf8_under_a_cp1252_locale(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("\n".join(["Zużycie,Słońce", *(f"{2 * n + n % 3},{n}" for n in range(40))]), "utf-8")
    options = ["--target", "Zużycie", "--features", "Słońce", "--model", "linear"]
    process = run_python("-m", "core.cli", "fit", path, *options, PYTHONIOENCODING="cp1252")
    assert process.returncode == 0, process.stderr
    assert "Słońce" in process.stdout


@pytest.mark.parametrize(
    ("command", "content", "ending"),
    [
        ("read", "time,kWh\n01/02/2024 00:00,5\n01/02/2024 01:00,3", " See --date-order."),
        ("check --out {} --main Main --sub Gym", make_csv([5, 3]), "not 'Gym'. See --sub."),
        ("read", make_csv([5]), "give at least two."),
    ],
)
def test_error_ends_with_the_flag_of_its_parameter(tmp_path, command, content, ending):
    (tmp_path / "a.csv").write_text(content)
    arguments = [each.format(tmp_path) for each in command.split()]
    process = run_python("-m", "core.cli", *arguments, tmp_path / "a.csv", "--timezone", "UTC")
    assert process.returncode == 1
    assert process.stderr.startswith("Error: ") and process.stderr.rstrip().endswith(ending)


def test_help_imports_no_slow_library():
    process = run_python("-X", "importtime", "-m", "core.cli", "fit", "--help")
    modules = {line.rpartition("|")[2].strip() for line in process.stderr.splitlines()}
    assert "linear" in process.stdout and "typer" in modules
    assert not modules & {"numpy", "pandas", "pyarrow", "sklearn", "streamlit"}
