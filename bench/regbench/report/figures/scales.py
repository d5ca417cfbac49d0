"""Logarithmic axes with few ticks, labelled in plain text."""

import math
from collections.abc import Callable, Iterable
from itertools import pairwise

TickFormat = Callable[[float], str]

LEAST_GAP = 1e-16  # a gap of exactly 0 has no place on a logarithmic axis
_SUPERSCRIPT = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_MOST_TICKS = 6


def log_limits(values: Iterable[float]) -> tuple[float, float]:
    """At least a factor of ten wide, so that noise is not blown up into a difference."""
    logs = [math.log10(value) for value in values if 0 < value < math.inf] or [0.0]
    low, high = min(logs), max(logs)
    margin = max(0.06 * (high - low), (1 - (high - low)) / 2)
    return 10 ** (low - margin), 10 ** (high + margin)


def log_ticks(
    low: float, high: float, tick_format: TickFormat | None, label_share: float = 0.0
) -> dict[float, str]:
    """`label_share` is the share of the axis' length that a label needs."""
    decades = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in ((1, 2, 5), (1, 3), (1,)):
        ticks = [t for d in decades for step in steps if low <= (t := float(f"{step}e{d}")) <= high]
        nearest = min((b / a for a, b in pairwise(ticks)), default=math.inf)
        if len(ticks) <= _MOST_TICKS and nearest >= (high / low) ** label_share:
            break
    stride = math.ceil(len(ticks) / _MOST_TICKS)
    ticks = [tick for tick in ticks if round(math.log10(tick)) % stride == 0]
    tick_format = tick_format or (_plain if all(1e-4 <= tick <= 1e5 for tick in ticks) else _power)
    return {tick: tick_format(tick) for tick in ticks}


def multiple(ratio: float) -> str:
    return f"{_plain(ratio) if 1e-3 <= ratio <= 1e3 else _power(ratio)}×"


def _plain(value: float) -> str:
    return f"{value:,.12g}"


def _power(value: float) -> str:
    mantissa, exponent = f"{value:.0e}".split("e")
    power = "10" + str(int(exponent)).translate(_SUPERSCRIPT)
    return power if mantissa == "1" else f"{mantissa}×{power}"
