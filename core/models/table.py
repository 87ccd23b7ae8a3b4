"""A registered regressor for a table whose features include categorical columns."""

from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, TargetEncoder

from ..domain.regressors import get_regressor_spec
from ..errors import MeterwatchError
from ..features.dataset import TableSettings
from .regressors import make_regressor

MAX_ONE_HOT_COLUMNS = 2000
MAX_ONE_HOT_CELLS = 100_000_000


def make_table_regressor(settings: TableSettings) -> Pipeline:
    """Return an unfitted pipeline of a `CategoryEncoder` and the regressor named by `settings.model`."""
    return make_pipeline(CategoryEncoder(get_regressor_spec(settings.model).needs_one_hot), make_regressor(settings))


class CategoryEncoder(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Encodes the categorical columns of a frame. A missing or unseen category is encoded as an average one.

    Without `one_hot`, a category becomes its mean target: on hundreds of indicator columns a forest is a hundred times
    slower, and no more accurate. Constant columns are then dropped, since they would change the columns that a split
    samples.
    """

    def __init__(self, one_hot: bool = False) -> None:
        self.one_hot = one_hot

    def fit(self, X: pd.DataFrame, y: pd.Series) -> Self:
        categorical = X.select_dtypes("category")
        if self.one_hot:
            _require_one_hot_size({str(name): X[name].nunique() if name in categorical else 1 for name in X}, len(X))
        encoder = (
            OneHotEncoder(handle_unknown="ignore", sparse_output=False, dtype=np.float32)
            if self.one_hot
            else TargetEncoder(target_type="continuous", smooth=0)
        )
        self.encoders_ = {name: clone(encoder).fit(categorical[[name]].astype(object), y) for name in categorical}
        is_constant = X.nunique(dropna=False) < 2
        self.dropped_columns_ = [] if self.one_hot or is_constant.all() else list(X.columns[is_constant])
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        numeric, indicator_frames = X.copy(), []
        for name, encoder in self.encoders_.items():
            encoded = encoder.transform(X[[name]].astype(object))
            if self.one_hot:
                categories = encoder.categories_[0]
                encoded = encoded[:, pd.notna(categories)]
                encoded[~encoded.any(axis=1)] = np.nan  # which the regressor imputes with the column's mean
                labels = [f"{name}: {category}" for category in categories[pd.notna(categories)]]
                indicator_frames.append(pd.DataFrame(encoded, X.index, labels))
                del numeric[name]
            else:
                numeric[name] = np.where(X[name].isna(), encoder.target_mean_, encoded[:, 0])
        return pd.concat([numeric, *indicator_frames], axis=1).drop(columns=self.dropped_columns_)


def _require_one_hot_size(widths: dict[str, int], row_count: int) -> None:
    column_count = sum(widths.values())
    if column_count > MAX_ONE_HOT_COLUMNS or column_count * row_count > MAX_ONE_HOT_CELLS:
        raise MeterwatchError(
            f"One-hot encoding gives {column_count:,} columns of {row_count:,} rows, and the limit is "
            f"{MAX_ONE_HOT_COLUMNS:,} columns or {MAX_ONE_HOT_CELLS:,} cells. Leave out "
            f'"{max(widths, key=widths.__getitem__)}", or use the forest.',
            "features",
        )
