"""Evaluating a stored site, and storing the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date

from filelock import FileLock, Timeout

from ..analytics.daily_totals import build_daily_totals
from ..domain.site import Site
from ..models.profile import predict_profiles
from ..pipeline import run_pipeline
from ..pipeline.cache import CacheError
from ..result import Result
from ..storage.evaluation_cache import EvaluationCache, delete_evaluation_cache
from ..storage.evaluation_runs import read_run, write_run
from ..storage.meters import read_meter_summaries
from .cache import RESULT_CACHE, Progress
from .incident_sync import sync_records, update_final_periods
from .loading import read_site, resolve_learn_until
from .site_handle import SiteHandle
from .sub_meter_inference import infer_if_outdated, store_inference

_LOCK_POLL_SECONDS = 0.5


def run_evaluation(handle: SiteHandle, progress: Progress | None = None) -> tuple[Result, list[int]]:
    """Evaluate what has changed since the last run, and store the result. Return it, and the new records' ids.

    The result's predictions are read from the cache on access, and raise `CacheError` after a later run.
    """
    handle.require_writable()
    infer_sub_meters(handle)
    with _lock_cache(handle, progress) as is_locked:
        with handle.begin_read() as transaction:
            revision, site = transaction.site_row["revision"], read_site(transaction)
            learn_until = resolve_learn_until(transaction, read_meter_summaries(transaction).values())
        result = (is_locked and _run_with_cache(handle, site, progress)) or run_pipeline(site, progress)
        return result, _store_result(handle, result, revision, learn_until)


def refresh_evaluation(handle: SiteHandle, progress: Progress | None = None) -> None:
    """Run an evaluation unless the last is current. Viewers may too, since it stores only derived results."""
    with RESULT_CACHE.lock_entry((handle.database.path, handle.id), progress) as (_, report_progress):
        with handle.begin_read() as transaction:
            if (last_run := read_run(transaction)) and last_run.is_current:
                return
        report_progress(0)
        run_evaluation(handle.get_system_service(), report_progress)


def infer_sub_meters(handle: SiteHandle) -> bool:
    """Store the likely main meters, if the readings have changed enough. Return whether the config changed."""
    with handle.begin_read() as transaction:
        if not (inference := infer_if_outdated(transaction)):
            return False
    with handle.begin_write() as transaction:
        return store_inference(transaction, inference)


@contextmanager
def _lock_cache(handle: SiteHandle, progress: Progress | None) -> Iterator[bool]:
    """Wait for any other evaluation that uses the site's cache. Yield False if the cache directory is not writable."""
    lock = FileLock(handle.cache_directory / "evaluation.lock")
    while not lock.is_locked:
        try:
            handle.cache_directory.mkdir(parents=True, exist_ok=True)
            handle.cache_directory.chmod(0o700)  # it holds readings
            lock.acquire(_LOCK_POLL_SECONDS)
        except Timeout:
            if progress:
                progress(0)
        except OSError:
            break
    try:
        yield lock.is_locked
    finally:
        lock.release()


def _run_with_cache(handle: SiteHandle, site: Site, progress: Progress | None) -> Result | None:
    """Return None, and delete the cache, if a part of it is corrupt or cannot be written."""
    cache = EvaluationCache(handle.cache_directory, site)
    try:
        cache.delete_unused_entries()
        return run_pipeline(site, progress, cache)
    except CacheError:
        delete_evaluation_cache(handle.cache_directory)
        return None


def _store_result(handle: SiteHandle, result: Result, revision: str, learn_until: date | None) -> list[int]:
    """Store the `result` of `revision` in one transaction, and return the ids of the new records."""
    totals = build_daily_totals(result.daily_sums)
    reasons = {name: failure.message for name, failure in result.failures.items()}
    failed = {name: reasons.pop(name) for name, each in result.failures.items() if not each.is_insufficient_history}
    trained = result.predictions.keys() - predict_profiles(result.site, result.predictions).keys()
    with handle.begin_write() as transaction:
        last_run = read_run(transaction)
        if last_run and last_run.revision == transaction.site_row["revision"] != revision:
            return []  # a run with another cache directory has already stored the results of a newer revision
        periods = update_final_periods(transaction, result.site, result.daily_sums)
        new_ids = sync_records(transaction, result.incidents, failed, trained, periods)
        write_run(transaction, revision, result.site.sensitivity, totals, reasons, failed)
        if trained:
            transaction.update_site(learn_until=str(learn_until))
    return new_ids
