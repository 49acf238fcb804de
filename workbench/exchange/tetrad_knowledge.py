"""Reads Tetrad knowledge files."""

import re
from collections.abc import Collection, Iterator
from fnmatch import fnmatchcase
from itertools import permutations, product

from workbench.data.readers.documents import check_variable_count, format_excerpt, raise_line_error
from workbench.errors import FileFormatError, InvalidParameterError
from workbench.exchange.tetrad import enumerate_nonblank_lines
from workbench.graph.knowledge import DirectedEdge, Knowledge
from workbench.messages import quote_name

KNOWLEDGE_HEADER_PATTERN = re.compile(r"^[ \t]*/knowledge\b", re.IGNORECASE | re.MULTILINE)
_SECTIONS = ("addtemporal", "forbiddirect", "requiredirect", "forbiddengroup", "requiredgroup")


def read_tetrad_knowledge(text: str, columns: Collection[str]) -> Knowledge:
    """Parse the Tetrad knowledge in `text`, expanding wildcards against `columns`."""
    if not KNOWLEDGE_HEADER_PATTERN.search(text):
        message = "This is not a Tetrad knowledge file, which starts with “/knowledge”. Choose another."
        raise FileFormatError(message, code="wrong_file_type")
    tiers: dict[int, set[str]] = {}
    tier_flags: dict[int, str] = {}
    required: set[DirectedEdge] = set()
    forbidden: set[DirectedEdge] = set()
    section, pending_sources, all_names = "", None, set[str]()
    for line_number, line in enumerate_nonblank_lines(text):
        if line.startswith(("//", "#")) or line.lower() == "/knowledge":
            continue
        if line.lower() in _SECTIONS:
            if pending_sources:
                break
            section = line.lower()
            continue
        if section == "addtemporal":
            if not (tier := re.match(r"(\d{1,6})([*-]{0,2})(?![^\s,])", line)):
                raise_line_error(line_number, f"expected the number of a tier, but found {format_excerpt(line)}")
            line, level = line[tier.end() :], int(tier[1])
            tier_flags[level] = tier_flags.get(level, "") + tier[2]
        elif not section:
            problem = f"expected addtemporal, forbiddirect or requiredirect, but found {format_excerpt(line)}"
            raise_line_error(line_number, problem)
        groups = []
        for token in re.finditer(r'"([^"]+)"|([^\s,"]+)', line):
            groups.append({token[1]} if token[1] else _expand_wildcard(token[2], columns))
            all_names |= groups[-1]
            check_variable_count(len(all_names))
        names = set().union(*groups)
        constraints = required if section.startswith("require") else forbidden
        if section == "addtemporal":
            tiers.setdefault(level, set()).update(names)
        elif section.endswith("direct"):
            if len(groups) != 2:
                raise_line_error(line_number, "expected a cause and its effect; a name with a space needs quotes")
            constraints.update(_generate_edges(*groups))
        elif pending_sources:  # a group is a line of causes and a line of effects
            constraints.update(_generate_edges(pending_sources[1], names))
            pending_sources = None
        else:
            pending_sources = line_number, names
    if pending_sources:
        raise_line_error(pending_sources[0], "a group's line of causes has no line of effects after it")
    for level in filter(tiers.get, tiers):
        if "*" in tier_flags[level]:  # no edges within the tier
            forbidden.update(permutations(tiers[level], 2))
        if "-" in tier_flags[level]:  # may cause only the next tier
            later_names = {name for later in tiers if later > level + 1 for name in tiers[later]}
            forbidden.update(_generate_edges(tiers[level], later_names))
    return Knowledge(required, forbidden, [tiers[level] for level in sorted(tiers)])


def _generate_edges(sources: set[str], targets: set[str]) -> Iterator[DirectedEdge]:
    return ((a, b) for a, b in product(sources, targets) if a != b)


def _expand_wildcard(token: str, columns: Collection[str]) -> set[str]:
    """Return the `columns` that match `token`, in which `*` matches any text."""
    if "*" not in token or token in columns:
        return {token}
    pattern = re.sub(r"[?\[]", r"[\g<0>]", token)
    if not (matches := {name for name in columns if fnmatchcase(name, pattern)}):
        raise InvalidParameterError(
            f"The pattern {quote_name(token)} matches no column. Write the names out, or give the table's columns.",
            code="unknown_column",
        )
    return matches
