"""What the server must not import before it answers, since each import delays the first page."""

import ast
import subprocess
import sys

from tests.support.browser import ROOT


def list_imported_modules(source):
    command = [sys.executable, "-c", f"{source}\nimport sys; print(*sys.modules)"]
    return set(subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout.split())


def test_the_server_listens_before_pandas_is_imported():
    assert "pandas" not in list_imported_modules("import dashboard")


def test_the_monitoring_pages_import_no_library_for_fitting():
    trees = [
        ast.parse((ROOT / "pages" / f"{name}.py").read_text("utf-8")) for name in ("overview", "incidents", "meter")
    ]
    imports = [ast.unparse(node) for tree in trees for node in tree.body if isinstance(node, ast.ImportFrom)]
    modules = list_imported_modules("\n".join(["import pages.components.page_frame", *imports]))
    assert modules & {"sklearn", "scipy.stats", "pandas"} == {"pandas"}
