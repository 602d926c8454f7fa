"""How this room answers a change of heat within hours, beyond what a typical one would.

The answer is a sum of lagged copies of the modulation, and a Kalman filter learns the kelvins that
each is worth. The sums are plain Python: NumPy's linear algebra would cost megabytes of memory.
"""

from collections.abc import Sequence
from operator import mul

from heatpilot.edge_agent.state import Response, Triple

# The share of a change that each copy follows in a step: lags of 5 minutes, half an hour, 2 hours.
_FOLLOWED = (0.95, 0.4, 0.12)
_PRIOR_VARIANCE_K2 = 4.0**2
_PRIOR = tuple(tuple(_PRIOR_VARIANCE_K2 * (i == j) for j in range(3)) for i in range(3))
# Doubt creeps back, as a pump's capacity changes with the season.
_DOUBT_PER_STEP = 1e-4
_LEAST_NOISE_K = 0.1


def heated(response: Response, applied: float) -> tuple[Response, float]:
    """The response a step later, and the kelvins that it adds in that step."""
    lagged = response.lagged or (applied,) * 3
    changes = [share * (applied - old) for share, old in zip(_FOLLOWED, lagged, strict=True)]
    later = Response(
        _plus(lagged, changes),
        _plus(response.unread, changes),
        response.worth_k,
        response.covariance,
    )
    return later, _dot(response.worth_k, changes)


def first_step_k(response: Response) -> float:
    """What a change from no heat to full adds within a step."""
    return _dot(response.worth_k, _FOLLOWED)


def doubt_k(response: Response) -> float:
    """The standard error of what it has added since the last reading."""
    return float(max(_dot(response.unread, _leverage(response)), 0) ** 0.5)


def taught(response: Response, surprise_k: float, noise_k: float) -> Response:
    leverage = _leverage(response)
    variance = doubt_k(response) ** 2 + max(noise_k, _LEAST_NOISE_K) ** 2
    first, second, third = (
        _plus(
            [(1 - _DOUBT_PER_STEP) * value for value in _plus(row, leverage, -own / variance)],
            prior,
            _DOUBT_PER_STEP,
        )
        for row, own, prior in zip(response.covariance or _PRIOR, leverage, _PRIOR, strict=True)
    )
    worth_k = _plus(response.worth_k, leverage, surprise_k / variance)
    return Response(response.lagged, response.unread, worth_k, (first, second, third))


def _leverage(response: Response) -> list[float]:
    return [_dot(row, response.unread) for row in response.covariance or _PRIOR]


def _dot(left: Sequence[float], right: Sequence[float]) -> float:
    return float(sum(map(mul, left, right)))


def _plus(left: Sequence[float], right: Sequence[float], times: float = 1.0) -> Triple:
    return left[0] + times * right[0], left[1] + times * right[1], left[2] + times * right[2]
