"""Test helpers: names with special characters, random graphs, file corruption and an R runner."""

import os
import subprocess
from dataclasses import replace
from itertools import combinations

import pytest

from workbench.graph.causal_graph import to_networkx
from workbench.graph.equivalence import compute_cpdag, extend_to_dag

SPECIAL_CHARACTER_NAMES = [
    *("<script>", "![x](y)", "=1+1", 'a"b', "href", "study time", "São João", "体重", "a;b,c", "'=x"),
    *("x\\", "R&amp;D", "node", "(0, 5]", "a -> b", "total", "-->", "007", "NA", "source", "</script>", "a%b//c"),
]
_CORRUPTION_TOKENS = [
    *(bytes([char]) for char in b"\"'{}[]()<>;,|=\\\n\0\xff-*#%/&"),
    *(b"", b"null", b"-1", b"1e999", b"nan", b"[]", b"{}", b"9" * 30, b"\\ud800", b"true", b"0"),
]


def make_random_graph(rng, names, bidirected_count=2):
    order = [names[index] for index in rng.permutation(len(names))]
    pdag = compute_cpdag(names, [edge for edge in combinations(order, 2) if rng.random() < 2.2 / len(names)])
    pairs = list(combinations(sorted(names), 2))
    pdag = replace(pdag, bidirected_edges=frozenset(pairs[index] for index in rng.choice(len(pairs), bidirected_count)))
    return to_networkx(pdag, extend_to_dag(pdag))


def corrupt_bytes(data, rng):
    for _ in range(rng.integers(1, 4)):
        start, copy_start = rng.integers(len(data) + 1, size=2)
        insertions = [
            _CORRUPTION_TOKENS[rng.integers(len(_CORRUPTION_TOKENS))],
            data[copy_start : copy_start + rng.integers(40)],
        ]
        suffix = b"" if rng.random() < 0.05 else data[start + rng.choice([0, 1, 3, 20]) :]
        data = data[:start] + insertions[rng.random() < 0.3] + suffix
    return data


def corrupt_json(value, rng):
    """Return the JSON `value` with one element, at any depth, replaced or removed."""
    if isinstance(value, dict | list) and value and rng.random() < 0.85:
        copy = value.copy()
        key = list(value)[rng.integers(len(value))] if isinstance(value, dict) else rng.integers(len(value))
        copy[key] = corrupt_json(value[key], rng)
        if rng.random() < 0.1:
            del copy[key]
        return copy
    replacements = [
        None,
        True,
        -1,
        0.5,
        10**400,
        float("nan"),
        "",
        "a",
        "\ud800",
        [],
        {},
        [[]],
        ["a", "a"],
        [["a", "b"]],
    ]
    return replacements[rng.integers(len(replacements))]


def run_r_script(code, directory):
    if not os.environ.get("RSCRIPT"):
        pytest.skip("RSCRIPT does not name an Rscript with bnlearn and dagitty")
    (directory / "check.R").write_text(code, encoding="utf-8")
    process = subprocess.run(
        [os.environ["RSCRIPT"], "check.R"], cwd=directory, capture_output=True, encoding="utf-8", check=False
    )
    assert process.returncode == 0, process.stderr
    return process.stdout.splitlines()
