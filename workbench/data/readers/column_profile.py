"""Classify the distinct texts of a column as numbers (with either decimal mark), missing markers or text."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from workbench.data.readers.numbers import has_numeric_codes, parse_numbers

_MISSING_MARKER_PATTERN = (
    r"(?i)^(n[/.]?a\.?|<na>|nan|null|none|nil|missing|unknown|\\n|[?*.–—]|--?|#[a-z/0]+[!?]|#n/a)$"
)


@dataclass(frozen=True, eq=False)
class ColumnProfile:
    """The distinct texts of one column, with the count and possible interpretations of each."""

    name: str
    texts: pa.Array
    codes: np.ndarray
    counts: np.ndarray
    numbers: dict[str, np.ndarray]  # by decimal mark
    empty_mask: np.ndarray
    marker_mask: np.ndarray
    is_ordered: bool  # the file declares an order for the texts

    @property
    def numeric_mask(self) -> np.ndarray:
        return ~(np.isnan(self.numbers["."]) & np.isnan(self.numbers[","]))

    def select_texts(self, mask: np.ndarray) -> list[str]:
        return sorted(self.texts.filter(mask).to_pylist())


def profile_column(name: str, cells: pa.DictionaryArray, missing_markers: Collection[str]) -> ColumnProfile:
    """Profile `cells`, treating `missing_markers` and the common markers as possible missing values."""
    texts, codes = cells.dictionary, cells.indices.to_numpy()
    numbers = {".": parse_numbers(texts, ".")}
    # Skip the decimal-comma parse if there is no comma and some value rules out dots as thousands separators.
    is_decimal_point = not pc.any(pc.match_substring_regex(texts, r",|\.\d\d\d\.")).as_py() and (
        pc.any(pc.match_substring_regex(texts, r"^-?(0\.\d+|\d+\.(\d\d?|\d{4,}))$")).as_py()
    )
    numbers[","] = np.full(len(texts), np.nan) if is_decimal_point else parse_numbers(texts, ",")
    is_common_marker = pc.match_substring_regex(texts, _MISSING_MARKER_PATTERN)
    marker_mask = np.asarray(pc.or_(is_common_marker, pc.is_in(texts, pa.array(missing_markers, pa.string()))))
    counts, empty_mask = np.bincount(codes, minlength=len(texts)), np.asarray(pc.equal(texts, ""))
    return ColumnProfile(name, texts, codes, counts, numbers, empty_mask, marker_mask, cells.type.ordered)


def is_numeric_profile(column: ColumnProfile) -> bool:
    """Return whether `column` has only numbers, or many distinct numbers and few non-numeric cells."""
    numeric_mask = column.numeric_mask
    text_count = column.counts[~(numeric_mask | column.empty_mask | column.marker_mask)].sum()
    if not numeric_mask.any() or has_numeric_codes(column.texts):
        return False
    return text_count == 0 or (numeric_mask.sum() > 10 and text_count <= column.counts[numeric_mask].sum() / 4)
