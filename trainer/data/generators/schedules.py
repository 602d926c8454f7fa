"""Seeded comfort schedules."""

import numpy as np

from heatpilot.shared.schedule import Period, Schedule


def random_schedule(rng: np.random.Generator) -> Schedule:
    """A fixed band, or one with setbacks for sleep and work at anyone's hours."""
    lower_c = round(rng.triangular(16, 20.3, 23), 1)
    upper_c = lower_c + round(rng.triangular(0.8, 2.5, 5), 1)
    shift_h = rng.uniform(0, 24) if rng.random() < 0.15 else 0.0

    def setback(days: str, start_h: float, end_h: float, deepest_k: float) -> Period:
        return Period(
            days=(days,),
            start=_clock(start_h + shift_h),
            end=_clock(end_h + shift_h),
            lower_c=lower_c - round(rng.uniform(0.5, deepest_k), 1),
            upper_c=upper_c + rng.choice([-0.3, 0, 0, 1, 2, 3]),
        )

    periods = []
    if rng.random() < 0.75:
        periods.append(setback("daily", rng.uniform(21, 25), rng.uniform(4.5, 8), 4))
    if rng.random() < 0.55:
        periods.append(setback("weekdays", rng.uniform(7, 10), rng.uniform(12, 19.5), 5))
    if rng.random() < 0.1:
        periods.append(setback(rng.choice(["wed", "weekends"]), 12, 12, 9))
    if rng.random() < 0.15:
        start_h, warmer_k = rng.uniform(0, 24), round(rng.uniform(0.5, 2), 1)
        start, end = _clock(start_h), _clock(start_h + rng.uniform(1, 5))
        periods.append(
            Period(start=start, end=end, lower_c=lower_c + warmer_k, upper_c=upper_c + warmer_k)
        )
    return Schedule(lower_c=lower_c, upper_c=upper_c, periods=tuple(periods))


def _clock(hour: float) -> str:
    return f"{int(hour) % 24}:{int(hour % 1 * 4) * 15:02}"
