"""ASHRAE Guideline 14's fit statistics and savings uncertainty, which contracts name."""

from dataclasses import dataclass

import numpy as np

from ..baseline.model import Baseline

_EMPIRICAL_FACTOR = 1.26


@dataclass(frozen=True)
class FitStatistics:
    """Of a regression on days or bills. `cv_rmse` and `nmbe` are fractions, with n - p in the divisor."""

    period_count: int
    parameter_count: int
    cv_rmse: float
    nmbe: float
    r_squared: float
    autocorrelation: float
    """Of consecutive daily residuals, at least 0. It is 0 for bills, which the guideline treats as independent."""

    def compute_relative_uncertainty(self, reporting_period_count: int, confidence: float = 0.9) -> float:
        """Return the half-width of the savings as a fraction of the adjusted baseline, by the formula of Annex B."""
        from scipy.special import stdtrit  # slow to import

        effective_count = self.period_count * (1 - self.autocorrelation) / (1 + self.autocorrelation)
        variance_factor = self.period_count / effective_count * (1 + 2 / effective_count) / reporting_period_count
        t_value = stdtrit(self.period_count - self.parameter_count, (1 + confidence) / 2)
        return float(t_value * _EMPIRICAL_FACTOR * self.cv_rmse * np.sqrt(variance_factor))


def compute_fit_statistics(regression: Baseline, *, is_daily: bool) -> FitStatistics:
    observed, residuals = regression.observed, regression.observed - regression.fitted
    squared_error, variation = residuals @ residuals, np.sum((observed - observed.mean()) ** 2)
    return FitStatistics(
        len(observed),
        regression.parameter_count,
        cv_rmse=regression.rmse / observed.mean(),
        nmbe=residuals.sum() / ((len(observed) - regression.parameter_count) * observed.mean()),
        r_squared=max(1 - squared_error / variation, 0) if variation else 0.0,
        autocorrelation=max(residuals[1:] @ residuals[:-1] / squared_error, 0) if is_daily and squared_error else 0.0,
    )
