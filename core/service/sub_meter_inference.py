"""Inferring a stored site's sub-meters, from only the readings that this needs, and only when they have changed."""

from dataclasses import dataclass

import pandas as pd

from ..analytics.reporting_period import find_stored_period
from ..detection.sub_meter_inference import apply_inferred_main_meters, infer_main_meters
from ..domain.time import WEEK
from ..storage.database import SiteTransaction
from ..storage.derived_tables import hash_inputs, read_derived_table, write_derived_table
from ..storage.meters import read_meter, read_meter_summaries
from ..storage.sites import read_config, write_config

_TABLE_NAME = "main_meters"
_LOADED_HISTORY = 53 * WEEK
"""`infer_main_meters` compares the last 52 weeks."""


@dataclass(frozen=True)
class Inference:
    digest: str
    main_meters: dict[str, str]


def infer_if_outdated(transaction: SiteTransaction) -> Inference | None:
    """Return None if the stored inference is current. With a cutoff, it is until that or a meter's start changes."""
    if not (summaries := read_meter_summaries(transaction)):
        return None
    config = read_config(transaction)
    meters = list(map(config.apply_meter_type, summaries.values()))
    inputs = [(each.name, each.unit, each.commodity, each.role, each.first_reading.value) for each in meters]
    digest = hash_inputs(inputs, find_stored_period(summaries, {}).cutoff or transaction.data_revision)
    if read_derived_table(transaction, _TABLE_NAME, digest) is not None:
        return None
    loaded = (read_meter(transaction, each.name, each.read_until - _LOADED_HISTORY) for each in meters)
    return Inference(digest, infer_main_meters(config.apply_meter_type(each) for each in loaded if each))


def store_inference(transaction: SiteTransaction, inference: Inference) -> bool:
    """Add the inferred main meters to the config, and return whether that changed it."""
    table = pd.DataFrame(inference.main_meters.items(), columns=["meter", "main_meter"])
    write_derived_table(transaction, _TABLE_NAME, inference.digest, table)
    config = read_config(transaction)
    edited = apply_inferred_main_meters(config, inference.main_meters)
    return edited is not config and write_config(transaction, edited) != config
