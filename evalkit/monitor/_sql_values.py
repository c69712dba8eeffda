"""The SQL that reads a log's cells: times, numbers, yes or no, tools and feedback. An unreadable cell gives NULL."""

import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from zoneinfo import ZoneInfo

from ..engine.replies._failure_marks import NO_ERROR
from ..engine.utils.sql import sql_string
from ..engine.utils.validate import NO, NOTHING, YES
from ._sql_files import how_to_pass

_OFFSET = r"(Z|[+-]\d\d(:?\d\d)?)"
_ISO = rf"\d{{4}}[-/]\d\d?[-/]\d\d?([T ]\d\d?:\d\d(:\d\d(\.\d+)?)?{_OFFSET}?)?"
_DAY_OR_MONTH_FIRST = r"^\d\d?[-/.]\d\d?[-/.]\d\d"
_DAY_FIRST = 'time_format="%d/%m/%Y %H:%M"'
_YEAR_LAST = r"'^\s*(\d\d?)[-/.](\d\d?)[-/.](\d{4})'"
_RESPELLINGS = (
    (r"^(\d{4})[.年] ?(\d\d?)[.月] ?(\d\d?)日? ?", r"\1-\2-\3 "),
    (r"(:\d\d),(\d)", r"\1.\2"),
    (r" ?(?:UTC|GMT)([+-]\d[\d:]*)( \(.*\))?$", r"\1"),  # GMT-0800 (Pacific Standard Time), as JavaScript writes it
    (r"(:\d\d[+-])(\d(:\d\d)?)$", r"\10\2"),  # GMT-8
    (r" ?(UTC|GMT|Z)$", "+00:00"),
    (r" ?JST$", "+09:00"),  # most other short names stand for several zones, so they need `written_in`
    (rf"(:\d\d(?:\.\d+)?) {_OFFSET}$", r"\1\2"),
    (r"^(MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? ", ""),
    (r"(\d)(ST|ND|RD|TH)\b", r"\1"),
    (r",? +", " "),
)
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y%m%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")
_LOCAL = [date + clock for date in _DATES for clock in _CLOCKS]
_ZONED = [*(f"{spelling}%z" for spelling in _LOCAL if "%H" in spelling), "%Y%m%dT%H%M%S%z", "%d/%b/%Y:%H:%M:%S%z"]
_NO = (*NOTHING, *NO, "[]", "{}", "()")
_PASSED, _FAILED = ("pass", "passed", "ok", "success"), ("fail", "failed")
_DOWN = ("down", "thumbs_down", "thumbs down", "thumbs-down", "👎", "-1", "-1.0", "negative", "bad", "dislike")
_UP = ("up", "thumbs_up", "thumbs up", "thumbs-up", "👍", "1", "1.0", "+1", "positive", "good", "like", "neutral")
_SAME_VALUE = ({"0", "0.0", "false"}, {"1", "1.0", "true"})
_UNITS = {"cost": r"^\$ ?| ?(\$|USD)$", "latency_s": " ?s$", "latency_ms": " ?ms$"}


def _among(cell: str, words: Iterable[str]) -> str:
    return f"lower(trim({cell}::VARCHAR)) IN ({', '.join(map(sql_string, words))})"


def _either(cell: str, yes: Sequence[str], no: Sequence[str]) -> str:
    tidied = f"rtrim({_narrow(cell)}, '.!。')"  # slower, so only for what is not known as typed
    tests = (f"WHEN {_among(word, yes)} THEN true WHEN {_among(word, no)} THEN false" for word in (cell, tidied))
    return f"CASE WHEN {cell} IS NULL THEN NULL {' '.join(tests)} END"


def _narrow(cell: str) -> str:
    """Turn full-width letters, digits and signs into ASCII."""
    wide, narrow = ("".join(chr(first + step) for step in range(94)) for first in (ord("！"), ord("!")))
    return f"translate(trim({cell}::VARCHAR), {sql_string(wide)}, {sql_string(narrow)})"


def filled(cell: str) -> str:
    return f"({cell} IS NOT NULL AND NOT {_among(cell, NOTHING)})"


def present(cell: str) -> str:
    """Test whether a cell that holds tools, as a flag, a count, a list or text, holds any."""
    nothing = _among(cell, (*_NO, *_PASSED))
    return f"CASE WHEN {cell} IS NULL OR {cell}::VARCHAR IN ('', '[]') THEN false ELSE NOT {nothing} END"


def failed(cell: str) -> str:
    """Test whether an error cell holds one. It may be a status, such as 200 or "completed"."""
    is_fine = f"regexp_full_match(lower(trim({cell}::VARCHAR)), {sql_string(NO_ERROR)})"
    return f"CASE WHEN {cell} IS NULL OR {cell}::VARCHAR = '' THEN false ELSE NOT {is_fine} END"


def flag(cell: str) -> str:
    return _either(cell, (*YES, *_PASSED), (*_NO, *_FAILED))


def number(cell: str) -> str:
    """Read an amount. Only a cell that is no plain number goes to `read_amount`, which is Python and so is slower."""
    bare = f"regexp_replace({_narrow(cell)}, {sql_string(_UNITS[cell])}, '', 'g')"
    direct = f"try_cast({cell} AS DOUBLE)"
    return f"""CASE WHEN {direct} BETWEEN 0 AND 1e15 THEN {direct} WHEN NOT {filled(cell)} THEN NULL
        WHEN try_cast({bare} AS DOUBLE) BETWEEN 0 AND 1e15 THEN try_cast({bare} AS DOUBLE) ELSE read_amount({bare}) END"""


def at_path(cell: str, steps: Sequence[str]) -> str:
    """Follow a dotted path into a cell that holds JSON. A key may itself hold dots, as gen_ai.request.model does."""

    def spellings(steps: Sequence[str]) -> list[str]:
        if not steps:
            return [""]
        keys = [
            (f".{json.dumps('.'.join(steps[:size]), ensure_ascii=False)}", size) for size in range(1, len(steps) + 1)
        ]
        keys += [(f"[{steps[0]}]", 1)] if re.fullmatch(r"-?[0-9]+", steps[0]) else []
        return [key + rest for key, size in keys for rest in spellings(steps[size:])]

    paths = ", ".join(sql_string("$" + path) for path in spellings(steps))
    return f"list_any_value(try(json_extract_string({cell}, [{paths}])))"


def thumbs_down(cell: str, down: Sequence[object] | None) -> str:
    """Read a vote. 0 and false are a thumbs-down in some logs and no vote in others, so they need `down`."""
    if down is None:
        return _either(cell, _DOWN, _UP)
    words = {str(value).strip().lower().removesuffix(".0") for value in down}
    words |= {f"{word}.0" for word in words}
    return _among(cell, words.union(*(same for same in _SAME_VALUE if same & words)))


def _as_stated(written: str, time_format: str) -> str:
    """Read a time by its format, and its date with other clocks too, as spreadsheets drop seconds or a midnight."""
    if re.search("(?<!%)Z$", time_format):  # taken as a mere letter, this would make UTC a local time
        written, time_format = f"regexp_replace({written}, 'Z$', '+00')", f"{time_format[:-1]}%z"
    date = re.split(" %-?[HI]", time_format)[0]
    others = [date + clock for clock in _CLOCKS] if not re.search("%-?[HI]", date) else [time_format]
    return f"""coalesce(try_strptime({written}, {sql_string(time_format)})::TIMESTAMPTZ,
        try_strptime({written}, [{", ".join(map(sql_string, others))}])::TIMESTAMPTZ)"""


def _compact(cell: str) -> str:
    """Read 2027011310 and the like as a date and an hour, for as long as that many seconds since 1970 are yet to come."""
    digits = f"try_cast({cell} AS BIGINT)::VARCHAR"
    return f"""CASE WHEN prefix({cell}::VARCHAR, '20') AND length({digits}) IN (10, 12, 14)
        AND try_cast({cell} AS DOUBLE) > epoch(now()) THEN try_strptime(rpad({digits}, 14, '0'), '%Y%m%d%H%M%S') END"""


def is_clock_alone(cell: str) -> str:
    return rf"regexp_matches({cell}::VARCHAR, '^\s*\d\d?:\d\d')"


def with_date(cell: str, date: str) -> str:
    """Put the date of another column before a time of day that has none."""
    day = f"regexp_replace(trim({date}::VARCHAR), '[ T]0?0:00.*', '')"
    return f"if({is_clock_alone(cell)}, {day} || ' ' || trim({cell}::VARCHAR), {cell}::VARCHAR)"


def has_year_last(cell: str) -> str:
    return f"regexp_matches({cell}, {_YEAR_LAST})"


def holds_days(cell: str, place: int) -> str:
    """Test whether the first or the second number of any date is too large for a month."""
    return f"bool_or(try_cast(regexp_extract({cell}, {_YEAR_LAST}, {place}) AS INTEGER) > 12)"


def year_first(cell: str, *, day_is_first: bool) -> str:
    order = r"\3-\2-\1" if day_is_first else r"\3-\1-\2"
    return f"regexp_replace({cell}, {_YEAR_LAST}, '{order}')"


def _short_names(zone: str | None) -> list[tuple[str, str]]:
    """Respell the zone's own short names, such as PST and PDT, as their offsets."""
    seasons = [datetime(datetime.now().year, month, 1, tzinfo=ZoneInfo(zone)) for month in (1, 7)] if zone else []
    return [(f" {moment:%Z}$", f"{moment:%z}") for moment in seasons if f"{moment:%Z}".isalpha()]


def instant(cell: str, kind: str, time_format: str | None, written_in: str | None) -> str:
    """Read a time, by `time_format` first. One with no offset is in the connection's time zone."""
    if kind.startswith(("TIMESTAMP", "DATE")):
        return f"{cell}::TIMESTAMPTZ"
    written = f"trim({cell}::VARCHAR)"
    tidy = f"upper({written})"
    for pattern, replacement in (*_short_names(written_in), *_RESPELLINGS):
        tidy = f"regexp_replace({tidy}, {sql_string(pattern)}, {sql_string(replacement)}, 'g')"
    count = f"try_cast({cell} AS DOUBLE)"
    compact = _compact(cell)
    ambiguous = (
        f"file || ' has the time ' || {written} || ', and the logs do not show whether the day or the month comes first. '"
        f" || {sql_string(how_to_pass(_DAY_FIRST) + ' For the month first, swap %d and %m.')}"
    )
    usual = f"""CASE
        WHEN {cell} IS NULL THEN NULL
        WHEN {str(kind == "VARCHAR").lower()} AND regexp_full_match({cell}::VARCHAR, {sql_string(_ISO)})
            THEN try_cast({cell}::VARCHAR AS TIMESTAMPTZ)
        WHEN {compact} IS NOT NULL THEN {compact}::TIMESTAMPTZ
        WHEN {count} BETWEEN 1e8 AND 1e19  -- seconds since 1970, or their thousandths, millionths or billionths
            THEN to_timestamp({count} / pow(1000, floor((log10({count}) - 8) / 3)))
        WHEN {count} BETWEEN 36526 AND 73050  -- a spreadsheet's days since 1900
            THEN (TIMESTAMP '1899-12-30' + to_seconds(round({count} * 86400)))::TIMESTAMPTZ
        WHEN regexp_matches({written}, {sql_string(_DAY_OR_MONTH_FIRST)}) THEN {"NULL" if time_format else f"error({ambiguous})"}
        WHEN regexp_full_match(trim({tidy}), {sql_string(_ISO)}) THEN try_cast(trim({tidy}) AS TIMESTAMPTZ)
        ELSE coalesce(try_strptime(trim({tidy}), {_LOCAL})::TIMESTAMPTZ, try_strptime(trim({tidy}), {_ZONED}))
    END"""
    return f"coalesce({_as_stated(written, time_format)}, {usual})" if time_format else usual


def is_date_alone(cell: str) -> str:
    return rf"NOT regexp_matches({cell}::VARCHAR, ':|\dT\d|\d{{9}}|^\d{{5}}\.\d*[1-9]')"


def has_zone(cell: str, kind: str) -> str:
    if kind != "VARCHAR":
        return "true"  # a typed column cannot mix the two
    zone = rf"(?i)\d{{4}}Z$|:\d\d(\.\d+)? ?({_OFFSET}|JST)\s*$|\d ?(UTC|GMT)|^\d{{9,}}(\.\d+)?$"
    matches = f"(regexp_matches({cell}, {sql_string(zone)}) AND {_compact(cell)} IS NULL)"
    return f"(suffix({cell}, 'Z') OR suffix({cell}, '+00:00') OR {matches})"
