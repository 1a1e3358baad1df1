"""Moments, as people type them."""

import re
from datetime import datetime, time, timedelta

from models.base.errors import BeltsortError

UNIT_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400, "w": 604800}
DAYS_AGO = {"today": 0, "yesterday": 1}


def parse_period(since: str, until: str, now: datetime) -> tuple[float, float]:
    """Seconds since 1970. `since` counts back from `until`, so 22:00 to 06:00 is the last night shift."""
    end = _moment(until, now, now)
    start = _moment(since, end, now)
    if start.timestamp() >= end.timestamp():
        raise BeltsortError(
            f"The period ends ({end:%Y-%m-%d %H:%M}) before it begins ({start:%Y-%m-%d %H:%M}).",
            "Give the earlier time as --since.",
        )
    return start.timestamp(), min(end.timestamp(), max(now.timestamp(), start.timestamp()))


def _moment(typed: str, before: datetime, now: datetime) -> datetime:
    """Without an offset, in local time."""
    text = typed.strip().lower()
    try:
        if text == "now":
            return now
        if text == "all":
            return datetime(1971, 1, 1)
        if text in DAYS_AGO:
            return datetime.combine(now.date() - timedelta(DAYS_AGO[text]), time())
        if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?(s|m|min|h|d|w)", text):
            # Through seconds, so that 8h is eight hours on the night when the clocks change.
            return datetime.fromtimestamp(before.timestamp() - float(ago[1]) * UNIT_S[ago[2]])
        if clock := re.fullmatch(r"(\d\d?):(\d\d)(?::(\d\d))?", text):
            hour, minute, second = (int(number or 0) for number in clock.groups())
            moment = datetime.combine(before.date(), time(hour, minute, second))
            return moment if moment < before else moment - timedelta(days=1)
        moment = datetime.fromisoformat(text.upper().replace("Z", "+00:00"))
        return datetime.fromtimestamp(moment.timestamp())
    except (ValueError, OverflowError, OSError) as error:
        raise BeltsortError(
            f"{typed!r} is not a time that beltsort reads.",
            "Write it like 8h, 30m, 7d, 06:00, today, yesterday, all, 2027-01-31 or '2027-01-31 06:00'.",
        ) from error
