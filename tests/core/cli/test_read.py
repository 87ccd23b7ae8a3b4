from typer.testing import CliRunner

from core.cli import app


def test_readings_go_to_standard_output_and_findings_to_standard_error(tmp_path):
    file = tmp_path / "gym.csv"
    file.write_text("Zeit;=Gym\n15.01.2024 00:15;8,4\n15.01.2024 00:30;4\n15.01.2024 01:00;-0\n")
    result = CliRunner().invoke(app, ["read", str(file), "--timezone", "America/St_Johns", "--unit", "kW"])
    assert result.stdout.splitlines() == [
        "meter,timestamp,value,unit",
        "'=Gym,2024-01-15T00:00:00-03:30,2.1,kWh",
        "'=Gym,2024-01-15T00:15:00-03:30,1,kWh",
        "'=Gym,2024-01-15T00:45:00-03:30,0,kWh",
    ]
    assert "ends of intervals" in result.stderr
    assert "1 reading missing" in result.stderr
