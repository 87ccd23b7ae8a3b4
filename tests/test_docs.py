"""The docs' examples run, and their links and paths exist."""

import re
import shlex
import shutil

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from core.cli import app
from tests.support.browser import ROOT
from tests.support.https_server import respond_with, serve_https
from tests.support.sources import format_readings, make_recent_readings

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("data/*.md")])
}
COMMANDS = get_command(app).commands


def find_commands(page):
    return [shlex.split(line) for line in re.findall(r"^ *meterwatch (.+)", PAGES[page].replace("\\\n", ""), re.M)]


def find_runnable_examples(page):
    """Return the commands on `page` that need only the bundled data."""
    return [arguments for arguments in find_commands(page) if re.search(r"data/|--demo|practice", " ".join(arguments))]


def list_anchors(page):
    headings = re.findall(r"^#+ (.+)", PAGES[page], re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", [page for page in PAGES if find_runnable_examples(page)])
def test_shell_examples_run(page, checkout):
    for arguments in find_runnable_examples(page):
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0 and result.output, (arguments, result.output)


def test_the_python_example_prints_the_costliest_incident_and_the_scores(checkout, capsys):
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGES["docs/python.md"], re.S)), {})
    output = capsys.readouterr().out
    assert output.startswith("Elementary school: ") and "coverage" in output


def test_the_source_example_imports_from_an_https_server(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("METERWATCH_WORKSPACE", str(tmp_path))
    [code] = re.findall(r"```python\n(.*?)```", PAGES["docs/sources.md"], re.S)
    with serve_https(respond_with(format_readings(make_recent_readings(5)))) as server:
        code, url_count = re.subn(r'"https://[^"]+"', f'"{server.url}", "ca_certificate": ca_pem', code)
        assert url_count == 1
        exec(code, {"password": "hunter2", "ca_pem": server.ca_pem})
    assert capsys.readouterr().out == "Supplier Readings: 120 new, 0 corrected.\n"


def test_every_command_is_listed_and_every_option_shown_exists():
    assert [name for name in COMMANDS if f"`{name}`" not in PAGES["docs/commands.md"]] == []
    for name, *arguments in (arguments for page in PAGES for arguments in find_commands(page)):
        options = {option for each in COMMANDS[name].params for option in (*each.opts, *each.secondary_opts)}
        assert set(re.findall(r"--[\w-]+", " ".join(arguments))) <= options, name


def test_the_version_is_the_changelogs_latest():
    latest = re.search(r"^## (.+)", PAGES["CHANGELOG.md"], re.M)[1]
    assert CliRunner().invoke(app, ["--version"]).output == f"meterwatch {latest}\n"


def test_links_and_named_files_exist():
    broken = []
    for page, text in PAGES.items():
        for link, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
            target = ((ROOT / page).parent / link if link else ROOT / page).resolve()
            if not target.exists() or (anchor and anchor not in list_anchors(target.relative_to(ROOT).as_posix())):
                broken.append((page, link, anchor))
        paths = re.findall(r"`((?:core|pages|tests|benchmarks|data)/[\w/.-]*)`", text)
        broken += [(page, path) for path in paths if not (ROOT / path).exists()]
    assert broken == []
    assert [page for page in PAGES if page != "README.md" and f"]({page})" not in PAGES["README.md"]] == []
