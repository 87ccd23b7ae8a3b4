from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from core.cli import app
from core.service.workspace import Workspace
from core.storage.run_status import record_run


def run_command(directory, *arguments):
    return CliRunner().invoke(app, [*arguments, "--workspace", str(directory)], catch_exceptions=False)


def test_exit_status_follows_the_last_run(tmp_path):
    service = Workspace(tmp_path).create_site("School", "UTC")
    assert run_command(tmp_path, "health").exit_code == 2
    run_command(tmp_path, "run")
    result = run_command(tmp_path, "health")
    assert result.exit_code == 0 and result.stdout.startswith("OK: ") and "from the command line" in result.stdout

    (service.inbox_directory / "notes.csv").write_text("no readings here")
    run_command(tmp_path, "run")
    result = run_command(tmp_path, "health")
    assert result.exit_code == 1 and result.stdout.startswith("WARNING: ") and "notes.csv" in result.stdout

    with pytest.raises(MemoryError), record_run(tmp_path, "command"):
        raise MemoryError
    result = run_command(tmp_path, "health")
    assert result.exit_code == 2 and result.stdout.startswith("CRITICAL: ") and "MemoryError" in result.stdout


def test_an_old_run_is_overdue_in_the_exit_status_and_the_metrics(tmp_path):
    started_at = datetime.now(UTC) - timedelta(days=3)
    with record_run(Workspace(tmp_path).directory, "command", lambda: started_at):
        pass
    assert run_command(tmp_path, "health").exit_code == 2
    assert run_command(tmp_path, "health", "--max-age", "170").exit_code == 0
    result = run_command(tmp_path, "health", "--prometheus")
    samples = [sample for family in text_string_to_metric_families(result.stdout) for sample in family.samples]
    values = {(sample.name, *sample.labels.values()): sample.value for sample in samples}
    assert result.exit_code == 0
    assert (values["meterwatch_run_state", "overdue"], values["meterwatch_run_state", "ok"]) == (1, 0)
    assert values["meterwatch_last_run_timestamp_seconds",] == pytest.approx(started_at.timestamp(), abs=1e-3)


def test_a_missing_or_damaged_workspace_is_critical(tmp_path):
    assert run_command(tmp_path / "mistyped", "health").exit_code == 2
    assert not (tmp_path / "mistyped").exists()
    (tmp_path / "meterwatch.sqlite").write_text("damaged" * 100)
    result = run_command(tmp_path, "health")
    assert result.exit_code == 2 and "Restore a backup" in result.stdout
