"""Run `check` and `serve` from the virtual environment whose directory is the first argument."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from tests.support.browser import ROOT, launch_chromium, open_page, run_server

LOOPBACK_HEX = "0100007F"


def list_listening_addresses(port):
    sockets = [line.split() for table in Path("/proc/net").glob("tcp*") for line in table.read_text().splitlines()]
    return {row[1].split(":")[0] for row in sockets if row[1].endswith(f":{port:04X}") and row[3] == "0A"}


venv = Path(sys.argv[1])
meterwatch = str(venv / "bin" / "meterwatch")
[package] = venv.glob("lib/*/site-packages/meterwatch")

list_files_command = [
    "git",
    "ls-tree",
    "-r",
    "--name-only",
    "HEAD",
    "dashboard.py",
    ".streamlit",
    "core",
    "data",
    "pages",
]
missing = [
    name
    for name in subprocess.check_output(list_files_command, cwd=ROOT, text=True).splitlines()
    if not (package / name).exists()
]
assert not missing, f"Not installed: {missing}"

with TemporaryDirectory() as directory:
    readings = package / "data" / "electricity.csv"
    options = ["--timezone", "America/New_York", "--holidays", "US", "--out", "results"]
    subprocess.run([meterwatch, "check", readings, *options], cwd=directory, check=True)
    assert pd.read_csv(Path(directory, "results", "predictions.csv"))["predicted"].notna().all()
    assert len(pd.read_csv(Path(directory, "results", "incidents.csv"))) > 0

    with run_server(directory, [meterwatch], cwd=directory) as url, launch_chromium() as browser:
        assert list_listening_addresses(int(url.rsplit(":", 1)[1])) == {LOOPBACK_HEX}
        page, requested_urls = browser.new_page(), []
        page.on("request", lambda request: requested_urls.append(request.url))
        open_page(page, f"{url}/model")
        assert page.get_by_role("figure").count() == 2
        sidebar_colour = page.get_by_test_id("stSidebar").evaluate("bar => getComputedStyle(bar).backgroundColor")
        assert sidebar_colour == "rgb(244, 247, 248)", "The theme was not read."
        assert not [
            requested_url
            for requested_url in requested_urls
            if requested_url.startswith("http") and not requested_url.startswith(url)
        ]
print("The installed Meterwatch ran the main job.")
