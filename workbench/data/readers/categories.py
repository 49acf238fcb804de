"""Convert a text column to a categorical: merge spelling variants, and detect ordinal scales."""

import unicodedata
from typing import Literal

import numpy as np
import pandas as pd

from workbench import limits
from workbench.data.readers.column_profile import ColumnProfile
from workbench.data.variables import format_state, get_natural_sort_key
from workbench.messages import Notice, format_names, quote_name

ColumnKind = Literal["number", "ordered", "category"]
_ORDINAL_SCALES = [
    scale.split(",")
    for scale in (
        "no,yes",
        "false,true",
        "fail,pass",
        "none,very low,low,medium,middle,moderate,normal,high,very high",
        "none,mild,moderate,severe",
        "small,medium,large",
        "short,medium,long",
        "never,rarely,seldom,sometimes,often,usually,always",
        "very poor,bad,poor,fair,average,good,very good,excellent",
        "strongly disagree,disagree,neutral,agree,strongly agree",
    )
]


def build_categorical(
    column: ColumnProfile,
    missing: np.ndarray,
    values: np.ndarray | None,
    kind: ColumnKind | None,
    merge_case: bool,
    notices: list[Notice],
) -> pd.Categorical:
    """Return `column` as a categorical, appending to `notices`.

    `missing` and `values` have one entry per distinct text. `values` holds the parsed numbers of a numeric
    column, and is None otherwise.
    """
    if values is None and len(column.texts) > 10 * limits.MAX_STATE_COUNT:  # an identifier: skip normalization
        code_map = np.where(missing, -1, np.cumsum(~missing) - 1)
        return pd.Categorical.from_codes(code_map[column.codes], pd.Index(column.texts.filter(~missing), dtype="str"))
    texts: list[str] = column.texts.to_pylist()
    if values is not None:
        texts = [text if np.isnan(value) else format_state(value) for text, value in zip(texts, values, strict=True)]
    elif merge_case:
        texts = _merge_spelling_variants(column, texts, missing, notices)
    states = list(dict.fromkeys(text for text, is_missing in zip(texts, missing, strict=True) if not is_missing))
    scale = next((scale for scale in _ORDINAL_SCALES if {state.lower() for state in states} <= set(scale)), None)
    if not column.is_ordered:
        states.sort(key=lambda state: (scale.index(state.lower()) if scale else 0, get_natural_sort_key(state)))
    is_mostly_numeric = column.counts[column.numeric_mask].sum() > 0.8 * column.counts[~missing].sum()
    if kind is None and not column.is_ordered and is_mostly_numeric:
        examples = format_names(column.select_texts(~(column.numeric_mask | missing)), 3)
        cause = examples or "leading zeros or very long numbers"
        message = f"{quote_name(column.name)} is read as a category because of {cause}."
        notices.append(Notice(message, (column.name,), code="numbers_read_as_category"))
    indices = {state: index for index, state in enumerate(states)}
    code_map = np.array([-1 if missing[index] else indices[text] for index, text in enumerate(texts)], np.int32)
    ordered = kind == "ordered" if kind else column.is_ordered or scale is not None
    return pd.Categorical.from_codes(code_map[column.codes], pd.Index(states, dtype="str"), ordered=ordered)


def _merge_spelling_variants(
    column: ColumnProfile, texts: list[str], missing: np.ndarray, notices: list[Notice]
) -> list[str]:
    """Replace `texts` that differ only in case, spacing or a trailing period by the most frequent variant."""
    keys = [" ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".").split()) for text in texts]
    canonical: dict[str, str] = {}
    for index in sorted(np.flatnonzero(~missing), key=lambda index: (-column.counts[index], texts[index])):
        canonical.setdefault(keys[index], texts[index])
    if len(canonical) == 1 and len(next(iter(canonical))) <= 2:  # genotypes such as AA, Aa and aa are distinct
        return texts
    merged = [
        text if is_missing else canonical[key] for text, key, is_missing in zip(texts, keys, missing, strict=True)
    ]
    if changes := [f"{quote_name(a)} as {quote_name(b)}" for a, b in zip(texts, merged, strict=True) if a != b]:
        text = f"{quote_name(column.name)} spells some values in several ways: read {', '.join(sorted(changes)[:3])}."
        notices.append(Notice(text, (column.name,), code="spellings_merged"))
    return merged
