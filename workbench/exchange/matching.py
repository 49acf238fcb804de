"""Matches the variable names of an imported graph or knowledge file to the columns of a table."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from workbench.data.readers.documents import format_renames
from workbench.data.variables import normalize_name
from workbench.errors import InvalidParameterError
from workbench.exchange.graph_builder import GraphBuilder, ImportedGraph
from workbench.graph.knowledge import Knowledge
from workbench.messages import Notice, format_names, quote_name


@dataclass(frozen=True)
class ColumnMatch:
    """The result of `match_columns`.

    Attributes
    ----------
    columns : mapping of str to str
        The matched column by name in the file.
    unmatched_names : tuple of str
        The names in the file without a column.
    unmatched_columns : tuple of str
        The columns without a name in the file.
    """

    columns: Mapping[str, str]
    unmatched_names: tuple[str, ...]
    unmatched_columns: tuple[str, ...]

    @property
    def notices(self) -> tuple[Notice, ...]:
        """Notices on the inexact matches, the unmatched names and the unmatched columns."""
        notices = []
        if changes := format_renames(self.columns.items()):
            notices.append(Notice(f"Matched to the table's columns: {changes}.", code="names_matched"))
        if self.unmatched_names:
            text = f"In the file but not in the table: {format_names(self.unmatched_names, 12)}."
            notices.append(Notice(text, code="unmatched_names"))
        if self.unmatched_columns:
            text = f"In the table but not in the file: {format_names(self.unmatched_columns, 12)}."
            notices.append(Notice(text, self.unmatched_columns, code="unmatched_columns"))
        return tuple(notices)

    def graph(self, imported: ImportedGraph) -> ImportedGraph:
        """Rename the nodes of an imported graph to their columns.

        A node without a column is treated as latent, and removed by latent projection.

        Parameters
        ----------
        imported : ImportedGraph
            The result of `parse_graph`.

        Returns
        -------
        ImportedGraph
            The graph over the matched columns.

        Raises
        ------
        InvalidParameterError
            If no name matches a column.

        Examples
        --------
        >>> from workbench.exchange.graphs import match_columns, parse_graph
        >>> imported = parse_graph(b"dag { a -> b }")
        >>> list(match_columns(["a", "b"], ["A", "B"]).graph(imported).graph.edges)
        [('A', 'B')]
        """
        self._require_any_match()
        pdag = imported.pattern
        builder = GraphBuilder(
            set(pdag.nodes),
            pdag.edges,
            weights=dict(imported.weights),
            ambiguous_triples=set(pdag.ambiguous_triples),
            stored_orientations=set(imported.dag),
            latent_nodes=set(pdag.nodes) - set(self.columns),
            lags=pdag.lags,
            invisible_pairs=set(pdag.invisible_pairs),
            notices=[*imported.notices, *self.notices],
        )
        # An unmatched name can equal a column that was matched to another name.
        aliases = {name: f"{name} (in the file)" for name in builder.latent_nodes & set(self.columns.values())}
        return builder.rename_nodes({**self.columns, **aliases}).build_graph()

    def knowledge(self, imported: Knowledge) -> Knowledge:
        """Rename the variables of imported knowledge to their columns.

        Parameters
        ----------
        imported : Knowledge
            The result of `parse_knowledge` or `read_knowledge`.

        Returns
        -------
        Knowledge
            The knowledge without the constraints on unmatched names.

        Raises
        ------
        InvalidParameterError
            If no name matches a column.

        Examples
        --------
        >>> from workbench.exchange.graphs import match_columns
        >>> match_columns(["a", "b"], ["A", "B"]).knowledge(wb.Knowledge(tiers=[["a"], ["b"]])).tiers
        (('A',), ('B',))
        """
        self._require_any_match()
        restricted = imported.restrict_to(self.columns)

        def map_names(names: Iterable[str]) -> list[str]:
            return [self.columns[name] for name in names]

        return Knowledge(
            required=map(map_names, restricted.required),
            forbidden=map(map_names, restricted.forbidden),
            tiers=map(map_names, restricted.tiers),
            no_causes=map_names(restricted.no_causes),
            no_effects=map_names(restricted.no_effects),
            linked=map(map_names, restricted.linked),
        )

    def _require_any_match(self) -> None:
        if self.unmatched_names and not self.columns:
            raise InvalidParameterError(
                f"None of the file's names ({format_names(self.unmatched_names)}) is a column of the table. "
                "Say which column each one is, or choose another file.",
                code="no_matching_columns",
            )


def match_columns(
    names: Iterable[str], columns: Iterable[str], mapping: Mapping[str, str | None] | None = None
) -> ColumnMatch:
    """Match the variable names of a file to the columns of a table.

    Names are matched by `mapping`, then exactly, then ignoring case, spaces and punctuation. An inexact
    match is made only if it is unique.

    Parameters
    ----------
    names : iterable of str
        The variable names in the file.
    columns : iterable of str
        The column names of the table.
    mapping : mapping, optional
        Explicit column by name. None leaves that name unmatched.

    Returns
    -------
    ColumnMatch
        The matches, with methods that rename a graph or knowledge.

    Raises
    ------
    InvalidParameterError
        If `mapping` has an unknown name or column, or uses a column twice.

    Examples
    --------
    >>> from workbench.exchange.graphs import match_columns
    >>> match_columns(["exam_score"], frame.columns).columns
    {'exam_score': 'Exam score'}
    """
    names, columns, mapping = list(dict.fromkeys(names)), list(columns), mapping or {}
    matches: dict[str, str] = {}
    for name, column in mapping.items():
        if name not in names:
            message = f"The file has no variable {quote_name(name)}. Choose from {format_names(names)}."
            raise InvalidParameterError(message, code="unknown_variable")
        if column is None:
            continue
        if column not in columns:
            message = f"The table has no column {quote_name(column)}. Choose from {format_names(columns)}."
            raise InvalidParameterError(message, code="unknown_column")
        if column in matches.values():
            message = f"Two names are matched to the column {quote_name(column)}. Keep one."
            raise InvalidParameterError(message, code="duplicate_column")
        matches[name] = column
    for normalize in (str, str.casefold, normalize_name):
        groups: dict[str, tuple[list[str], list[str]]] = defaultdict(lambda: ([], []))
        for name in set(names) - matches.keys() - mapping.keys():
            groups[normalize(name)][0].append(name)
        for column in set(columns) - set(matches.values()):
            groups[normalize(column)][1].append(column)
        for key, (group_names, group_columns) in groups.items():
            if key and len(group_names) == len(group_columns) == 1:
                matches[group_names[0]] = group_columns[0]
    return ColumnMatch(
        {name: matches[name] for name in names if name in matches},
        tuple(sorted(set(names) - set(matches))),
        tuple(column for column in columns if column not in matches.values()),
    )
