"""Date parsing for common formats: 2024-03-31, 31/03/2024, 3/31/24, 31 Mar 2024, March 31, 2024."""

from typing import Literal

import pandas as pd

from workbench.errors import InvalidDataError
from workbench.messages import quote_name

DateOrder = Literal["auto", "day first", "month first"]

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
_TIME_OF_DAY = r"(?:,?[ T]\d\d?:\d\d.*)?"
_YEAR_FIRST = r"\d{4}[-/.]\d\d?[-/.]\d\d?"
# With dots and a two-digit year, zero padding distinguishes a date from a version such as 1.2.10.
_NUMERIC_DATE = r"\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d"
_TEXTUAL_DATE = rf"(?:[a-z]+day,? )?(?:{_DAY}[-/. ]+{_MONTH}[-/, ]+|{_MONTH} {_DAY},? )(?:\d\d)?\d\d"
DATE_PATTERN = rf"(?i)(?:{_YEAR_FIRST}|{_NUMERIC_DATE}|{_TEXTUAL_DATE}){_TIME_OF_DAY}"


def parse_dates(texts: pd.Series, order: DateOrder = "auto") -> pd.Series | None:
    """Return `texts` as datetime64, or None unless every non-missing value is a date.

    `order` resolves dates that are valid both day first and month first. Time zones are converted to UTC.
    """
    codes, values = pd.factorize(texts)
    distinct = pd.Series(values.astype("str"))
    if distinct.empty or not all(subset.str.fullmatch(DATE_PATTERN).all() for subset in (distinct[:5], distinct)):
        return None
    normalized = _reorder_year_first(distinct, order, texts.name)
    dates = pd.to_datetime(normalized, format="ISO8601", utc=True, errors="coerce")
    # The parser for month names and “pm” is 100 times slower, so it gets only the unparsed values.
    unparsed = normalized[dates.isna()]
    dates = dates.fillna(pd.to_datetime(unparsed, format="mixed", utc=True, errors="coerce"))
    if dates.isna().any():
        return None
    return pd.Series(dates.dt.tz_localize(None).array.take(codes, allow_fill=True), texts.index, name=texts.name)


def _reorder_year_first(texts: pd.Series, order: DateOrder, column_name: object) -> pd.Series:
    """Rewrite the day-first or month-first dates in `texts` as year-month-day."""
    numeric_dates = texts[texts.str.fullmatch(f"(?:{_NUMERIC_DATE}){_TIME_OF_DAY}")]
    if numeric_dates.empty:
        return texts
    parts = numeric_dates.str.extract(r"(\d+)\D(\d+)\D(\d+),?(.*)")
    first, second, year = (parts[index].astype(int) for index in range(3))
    if first.max() > 12 or second.max() > 12:
        order = "day first" if first.max() > 12 else "month first"
    if order == "auto" and (first != second).any():
        raise InvalidDataError(
            f"In {quote_name(column_name)}, {numeric_dates[first != second].iloc[0]} could have the day or the month "
            "first, and no other date settles it. Say which under “Dates”.",
            code="ambiguous_date_order",
        )
    day, month = (first, second) if order == "day first" else (second, first)
    if month.max() > 12:
        return texts.mask(texts.index.isin(numeric_dates.index), "")
    year = year.where(year > 99, 1969 + (year - 69) % 100)
    return (year.astype("str") + "-" + month.astype("str") + "-" + day.astype("str") + parts[3]).combine_first(texts)


def format_dates(dates: pd.Series) -> list[str]:
    """Format `dates` year first, so that they sort chronologically; with the time only if any has one."""
    return dates.astype("str").fillna("").tolist()
