"""Locale-aware number parsing: 1,234.5 and 1.234,5, with currency and percent signs."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

_AFFIX_PATTERN = r"^(?:[A-Z]{0,2}[$€£¥₹])\s*|\s*[$€£¥₹%]$"
_GROUP_SEPARATOR_PATTERN = "[ \u00a0\u202f'’]"
# A typed number such as 1.234 gets a trailing zero in text form, so its dot cannot be a thousands separator.
AMBIGUOUS_DECIMAL_PATTERN = r"^-?[1-9]\d{0,2}\.\d\d\d$"


def parse_numbers(texts: pa.Array, decimal: str) -> np.ndarray:
    """Parse `texts` as floats with the `decimal` mark. Invalid values become NaN."""
    decimal_pattern, thousands_pattern = (r"\.", ",") if decimal == "." else (",", r"\.")
    fraction = rf"({decimal_pattern}\d*)?"
    plain_pattern = rf"^[+-]?(\d+{fraction}|{decimal_pattern}\d+)([eE][+-]?\d+)?$"
    values = _cast_to_float(texts, is_plain := pc.match_substring_regex(texts, plain_pattern), decimal)
    if (is_formatted := ~np.asarray(is_plain)).any():
        texts = _normalize_number_text(texts.filter(is_formatted))
        groups = rf"({thousands_pattern}\d\d\d)+|({_GROUP_SEPARATOR_PATTERN}\d\d\d)+"
        is_valid = pc.match_substring_regex(texts, rf"{plain_pattern}|^[+-]?[1-9]\d{{0,2}}({groups}){fraction}$")
        ungrouped = pc.replace_substring_regex(texts, f"{thousands_pattern}|{_GROUP_SEPARATOR_PATTERN}", "")
        values[is_formatted] = _cast_to_float(ungrouped, is_valid, decimal)
    return values


def _cast_to_float(texts: pa.Array, is_valid: pa.Array, decimal: str) -> np.ndarray:
    texts = pc.if_else(is_valid, texts, None)
    if decimal == ",":
        texts = pc.replace_substring(texts, ",", ".")
    values = pc.cast(texts, pa.float64()).to_numpy(zero_copy_only=False)
    return np.where(np.isfinite(values), values, np.nan)


def _normalize_number_text(texts: pa.Array) -> pa.Array:
    """Normalize full-width digits, spaces and minus signs in `texts`, and strip currency and percent signs."""
    if pc.any(is_full_width := pc.match_substring_regex(texts, "^[０-９．，＋－％￥]+$")).as_py():
        texts = pc.if_else(is_full_width, pc.utf8_normalize(texts, "NFKC"), texts)
    texts = pc.replace_substring_regex(texts, "[\u00a0\u202f]", " ")
    texts = pc.replace_substring_regex(texts, r"^[−–]", "-")
    texts = pc.replace_substring_regex(texts, r"^\((.+)\)$", r"-\1")  # accounting notation for negatives
    texts = pc.replace_substring_regex(texts, r"^-([$€£¥₹])", r"\1-")
    return pc.replace_substring_regex(texts, _AFFIX_PATTERN, "")


def has_numeric_codes(texts: pa.Array) -> bool:
    """Return whether `texts` has digit strings that numeric parsing would alter, such as 007 or a card number."""
    return bool(pc.any(pc.match_substring_regex(texts, r"^(0\d+|\d{17,})$")).as_py())
