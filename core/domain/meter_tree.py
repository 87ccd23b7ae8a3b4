"""Counting amounts once over the tree of main meters and sub-meters.

A main meter's readings include its sub-meters'. So the total of a meter is the larger of its own amount and the sum
of its sub-meters' totals. That holds at any depth, and removing an amount never raises a total.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd


def list_ancestors(meter: str, main_meters: Mapping[str, str]) -> list[str]:
    """Return the meters that include `meter`, innermost first."""
    ancestors = []
    while meter in main_meters:
        ancestors.append(meter := main_meters[meter])
    return ancestors


def count_once(meters: pd.Series, keys: np.ndarray, amounts: np.ndarray, main_meters: Mapping[str, str]) -> np.ndarray:
    """Return the part of each row of the non-negative `amounts` that no main meter's row includes.

    Only rows with equal `keys`, which are non-negative integers, can include each other. Columns are independent.
    """
    codes, names = pd.factorize(meters)
    paths = [[name, *list_ancestors(name, main_meters)][::-1] for name in names]
    if (depth_count := max(map(len, paths), default=1)) == 1:
        return amounts
    node_ids = {name: index for index, name in enumerate(dict.fromkeys(name for path in paths for name in path))}
    depths, key_count = np.array([len(path) - 1 for path in paths])[codes], keys.max() + 1
    counted = amounts.copy()
    for depth in reversed(range(depth_count - 1)):
        # A cell is a node of this depth with a key. Each row belongs to the cell of its meter's ancestor.
        nodes = np.array([node_ids[path[min(depth, len(path) - 1)]] for path in paths])[codes]
        cells, distinct_cells = pd.factorize(nodes * key_count + keys)
        is_own, is_sub = depths == depth, depths > depth
        own, sub_totals = np.zeros((2, len(distinct_cells), *amounts.shape[1:]))
        np.add.at(own, cells[is_own], np.nan_to_num(amounts[is_own]))
        np.add.at(sub_totals, cells[is_sub], np.nan_to_num(counted[is_sub]))
        covered = np.divide(own, sub_totals, out=np.ones_like(own), where=sub_totals != 0)
        counted[is_sub] *= np.maximum(1 - covered, 0)[cells[is_sub]]
    return counted
