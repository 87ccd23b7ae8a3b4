"""The stored placebo tests of a site's projects."""

from dataclasses import replace

import pandas as pd

from ..parallel import map_parallel
from ..savings.placebo import compute_placebo_ratios, list_placebo_inputs
from ..storage.database import SiteTransaction
from ..storage.derived_tables import hash_inputs, read_derived_table, write_derived_table
from .cache import RESULT_CACHE
from .derived import load_meters, read_outline, select_visible_rows
from .loading import read_site
from .site_service import SiteService

_TABLE_NAME = "placebo"
_DTYPES = {"project": "str", "meter": "str", "ratio": "float64"}


def load_placebo_table(service: SiteService) -> pd.DataFrame:
    """Return `project`, `meter` and `ratio` for each untreated meter of each project's placebo test."""
    with RESULT_CACHE.lock_entry((service.database.path, service.id, _TABLE_NAME)):
        return select_visible_rows(service, _update_table(service.get_system_service()))


def _update_table(service: SiteService) -> pd.DataFrame:
    with service.begin_read() as transaction:
        if (table := read_derived_table(transaction, _TABLE_NAME, digest := _hash_site(transaction))) is not None:
            return table
        outline = read_outline(transaction)
        projects = list(outline.site.projects.values())
        needed = {name for each in projects for name in list_placebo_inputs(outline.site, outline.meters, each)}
        site = load_meters(transaction, outline, [name for name in outline.meters if name in needed])
    results = map_parallel(compute_placebo_ratios, [(site, project) for project in projects])
    rows = [
        (project.name, meter, ratio)
        for project, result in zip(projects, list(results), strict=True)
        for meter, ratios in result.items()
        for ratio in ratios
    ]
    table = pd.DataFrame(rows, columns=list(_DTYPES)).astype(_DTYPES)
    with service.begin_write() as transaction:
        return write_derived_table(transaction, _TABLE_NAME, digest, table)


def _hash_site(transaction: SiteTransaction) -> str:
    """Of the verdicts, only the expected events are inputs, since they change a calendar."""
    site = read_site(transaction, [])
    projects = [replace(each, cost=None, promised_saving=None, events=()) for each in site.projects.values()]
    events = sorted((meter, each.expected_events) for meter, each in site.feedback.items() if each.expected_events)
    return hash_inputs(transaction.data_revision, events, projects, site.group_by_building(site.meter_configs))
