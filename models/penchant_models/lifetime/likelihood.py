"""Maximum likelihood for positive parameters, and what every model of purchases offers."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cache
from typing import Protocol, TypeAlias

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import ThreadpoolController

from penchant_models.arrays import Floats, Ints
from penchant_models.errors import NoSignal
from penchant_models.lifetime.histories import Patterns

LogLikelihood: TypeAlias = Callable[[Floats], tuple[float, Floats]]
"""From parameters to the log-likelihood and its gradient."""

SHAPE_BOUNDS = (1e-5, 1e5)
"""Real data does reach a bound: when nobody is seen to leave, or everyone is alike. That is a valid fit."""
WEEKS_BOUNDS = (0.1, 1e6)


class PurchaseModel(Protocol):
    """How customers buy and leave. Rates are per week."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def bounds(self) -> Sequence[tuple[float, float]]: ...

    def start(self, mean_gap_weeks: float) -> Floats:
        """Parameters from which to search."""

    def log_likelihood(self, patterns: Patterns) -> LogLikelihood: ...

    def p_alive(self, parameters: Floats, frequency: Ints, recency_days: Ints, age_days: Ints) -> Floats: ...

    def purchases_if_alive(self, parameters: Floats, frequency: Ints, age_days: Ints, days: Floats) -> Floats:
        """Expected purchases within each of `days`, of customers who are alive now. Shape (days, customers)."""


@dataclass(frozen=True, slots=True)
class Optimum:
    parameters: Floats
    log_likelihood: float


_thread_pools = cache(ThreadpoolController)


def one_blas_thread() -> AbstractContextManager[object]:
    """On matrices this small BLAS's threads only wait for each other: ten times as long, on a busy machine."""
    context: AbstractContextManager[object] = _thread_pools().limit(limits=1, user_api="blas")
    return context


def maximise(
    log_likelihood: LogLikelihood, start: Floats, bounds: Sequence[tuple[float, float]], customers: float
) -> Optimum:
    """L-BFGS-B on the logs of the parameters, per customer so that its tolerances suit any size of data."""

    def loss(logs: Floats) -> tuple[float, Floats]:
        parameters = np.exp(logs)
        value, gradient = log_likelihood(parameters)
        return -value / customers, -gradient * parameters / customers

    limits = np.log(bounds)
    options = {"ftol": 1e-12, "gtol": 1e-7, "maxiter": 500}
    found = minimize(
        loss, np.clip(np.log(start), *limits.T), jac=True, method="L-BFGS-B", bounds=limits, options=options
    )
    # The search also stops, reporting failure, on a ridge that is flat to rounding. Any point there will do.
    if not np.isfinite(found.fun):
        raise NoSignal("The purchases do not follow a pattern that this model can describe.")
    return Optimum(np.exp(found.x), -float(found.fun) * customers)
