"""One run of the pipeline for `check`, in Python and on the command line."""

from collections.abc import Callable

from ..domain.site import Site
from ..errors import MeterwatchError, require
from ..result import Result
from . import run_pipeline


def check_site(site: Site, progress: Callable[[float], object] | None = None) -> Result:
    """Return the result of `run_pipeline`. If every meter fails and `site` has no bills, raise the first failure."""
    require(site.all_meters, "site", "a site with at least one meter", "one with none")
    result = run_pipeline(site, progress)
    if not (result.predictions or site.bills):
        raise MeterwatchError(next(iter(result.failures.values())).message)
    return result
