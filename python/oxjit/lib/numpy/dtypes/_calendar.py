"""Converts times between units. A time is a count of ticks, of which the least int64 is "not a time"."""

from fractions import Fraction
from typing import Any

import numpy as np

from oxjit._frontend.primitives import constant, select

NOT_A_TIME = -(2**63)

_DAY = 86400
_SECONDS: dict[str, Any] = {
    "Y": Fraction(_DAY * 146097, 400),
    "M": Fraction(_DAY * 146097, 4800),
    "W": 7 * _DAY,
    "D": _DAY,
}
_SECONDS |= {"h": 3600, "m": 60} | {unit: Fraction(1, 1000**k) for k, unit in enumerate("s ms us ns ps fs as".split())}
# From 1 March of year 0 to 1970. A year that starts in March has its leap day last.
_EPOCH_DAYS, _EPOCH_MONTHS = 719468, 1970 * 12 - 2


def _ratio(source: np.dtype[Any], target: np.dtype[Any]) -> tuple[int, int]:
    (unit, count), (other, other_count) = np.datetime_data(source), np.datetime_data(target)
    if "generic" in (unit, other):
        return 1, 1
    ratio = Fraction(_SECONDS[unit] * count) / (_SECONDS[other] * other_count)
    return ratio.numerator, ratio.denominator


def _follows_calendar(dtype: np.dtype[Any]) -> bool | None:
    unit = np.datetime_data(dtype)[0]
    return None if unit == "generic" or dtype.kind == "m" else unit in "YM"


_DAYS, _MONTHS = np.dtype("M8[D]"), np.dtype("M8[M]")


def _scaled(ticks, source, target):
    times, per = constant(_ratio, source, target)
    return ticks * times // per


def _first_day(months):
    year, month = (months + _EPOCH_MONTHS) // 12, (months + _EPOCH_MONTHS) % 12
    return 365 * year + year // 4 - year // 100 + year // 400 + (153 * month + 2) // 5 - _EPOCH_DAYS


def _month_of(days):
    # The average length of a month gives the answer or one beside it.
    months = days * 4800 // 146097
    return months - (_first_day(months) > days) + (_first_day(months + 1) <= days)


def converted(ticks, source, target):
    """Rounds down, as NumPy does."""
    if source == target:
        return ticks
    calendars = constant(_follows_calendar, source), constant(_follows_calendar, target)
    if calendars == (True, False):
        result = _scaled(_first_day(_scaled(ticks, source, _MONTHS)), _DAYS, target)
    elif calendars == (False, True):
        result = _scaled(_month_of(_scaled(ticks, source, _DAYS)), _MONTHS, target)
    else:
        result = _scaled(ticks, source, target)
    return select(ticks == NOT_A_TIME, ticks, result)
