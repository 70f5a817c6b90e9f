"""Numbers and users' text, as every report prints them."""

import math
import re

from washboard.results import Estimate

MISSING = "n/a"
# Control characters, those that reorder or break a line, and those that XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """One line of text, with whatever a terminal or parser would act on spelled out."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def prose(text: str) -> str:
    """Running text on one line."""
    return " ".join(text.split())


def number(value: float | None, unit: str = "", *, signed: bool = False) -> str:
    """One decimal for a percentage; otherwise three significant digits or more."""
    if value is None or not math.isfinite(value):
        return MISSING
    value = float(f"{value:.12g}")  # or rounding noise would print equal scores differently
    small = "#.3g" if 0 < abs(value) < 1 else ".2f"
    form = ".1f" if unit == "%" or abs(value) >= 10 else small
    sign = "+" if signed and float(format(value, form)) else ""
    return format(value, f"{sign}z{form}")


def with_unit(value: float | None, unit: str) -> str:
    text = number(value, unit)
    if text == MISSING or not unit:
        return text
    return f"{text}{unit}" if unit in "%°" else f"{text} {unit}"


def interval(estimate: Estimate, unit: str = "", *, signed: bool = False) -> str:
    """`92.9 to 95.8`, or nothing where there is no interval."""
    if estimate.low is None or estimate.high is None:
        return ""
    return " to ".join(number(end, unit, signed=signed) for end in (estimate.low, estimate.high))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_words(key: str) -> str:
    """`effective_epsilon` as a label."""
    return key.replace("_", " ")
