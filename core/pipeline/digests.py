"""Digests of a meter's inputs, by which a run skips the meters that nothing has changed for."""

import hashlib
from collections.abc import Mapping
from dataclasses import fields, is_dataclass, replace

import numpy as np
import pandas as pd

from ..domain.site import Site


def compute_input_digests(site: Site) -> dict[str, str]:
    """Return for each meter a digest of all in `site` that does not belong to other meters or buildings."""
    config = replace(site.config, meter_configs={}, buildings={}, projects={}, recipients=())
    shared = compute_digest(site.timezone, site.weather, config)
    return {
        name: compute_digest(
            shared, meter, site.get_meter_config(name), site.get_building(name), site.get_feedback(name)
        )
        for name, meter in site.meters.items()
    }


def compute_digest(*values: object) -> str:
    """Return a hash of `values` that is the same in every process."""
    return hashlib.sha256(repr(_to_canonical(values)).encode()).hexdigest()


def _to_canonical(value: object) -> object:
    """Return a value whose `repr` is complete, and does not depend on the iteration order of a set."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return [_to_canonical(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(repr(_to_canonical(each)) for each in value)
    if isinstance(value, Mapping):
        return [(key, _to_canonical(each)) for key, each in value.items()]
    if is_dataclass(value):
        return [_to_canonical(getattr(value, each.name)) for each in fields(value)]
    if isinstance(value, pd.DataFrame):  # unlike a meter's, its index may omit intervals
        return _hash_array(value.index.to_numpy("datetime64[s]").view(np.int64)), _to_canonical(dict(value.items()))
    if isinstance(value, pd.Series):
        return [each.value for each in value.index[:1]], _hash_array(value.to_numpy(float))
    return value


def _hash_array(values: np.ndarray) -> str:
    return hashlib.sha256(np.ascontiguousarray(values).data).hexdigest()
