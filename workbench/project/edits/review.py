"""Changes to a project's graph and decision log."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from workbench.errors import InvalidParameterError
from workbench.exchange.graph_builder import ImportedGraph
from workbench.graph.causal_graph import CausalGraph
from workbench.project.edits.handle import ProjectHandle, store_column_values, validate_types
from workbench.project.permissions import Permission
from workbench.project.runs import add_run, build_imported_run
from workbench.project.state import MANUAL_METHOD, LearningRequest
from workbench.project.storage.database import claim_event, write_transaction
from workbench.project.storage.log_rows import PAIR_SUBJECT, append_log_entries, build_step_entries
from workbench.project.storage.records import read_project
from workbench.review.decision_log import ReviewStep, Verdict, get_effective_verdicts
from workbench.review.reviewed_graph import LearnedGraph, validate_verdicts_acyclic
from workbench.review.statuses import Statement
from workbench.review.time_series import canonicalize_verdict


class ReviewEdits(ProjectHandle):
    def start_manual_graph(self) -> None:
        """Store a run with an empty graph, to which reviewers add edges manually.

        Examples
        --------
        >>> project = wb.create_project("manual.workbench", frame)
        >>> project.start_manual_graph()
        >>> project.graph.number_of_edges()
        0
        """
        add_run(self.state, LearningRequest(MANUAL_METHOD, bootstrap=0), LearnedGraph(CausalGraph(())), {})

    def import_graph(self, graph: ImportedGraph, file_name: str) -> None:
        """Store a graph as the latest run, so that it is reviewed like a learned graph.

        Parameters
        ----------
        graph : ImportedGraph
            A result of `workbench.exchange.graphs.parse_graph`, whose nodes are column names.
        file_name : str
            The name of the graph's file, shown in the report.

        Raises
        ------
        InvalidParameterError
            If a node of `graph` is not a column.

        Examples
        --------
        >>> from workbench.exchange.graphs import parse_graph
        >>> project = wb.create_project("imported.workbench", frame)
        >>> project.import_graph(parse_graph(b"digraph { Commute -> Sleep }"), "draft.dot")
        >>> list(project.graph.edges)
        [('Commute', 'Sleep')]
        """
        validate_types(graph=(graph, ImportedGraph), file_name=(file_name, str))
        self._validate_columns(*graph.pattern.nodes)
        add_run(self.state, *build_imported_run(file_name, graph), {}, graph.notices)

    def add_verdict(
        self, source: str, target: str, statement: Statement, *, reviewer: str = "", reason: str = ""
    ) -> None:
        """Append a verdict on a pair of variables to the decision log.

        Parameters
        ----------
        source, target : str
            Column names. Their order matters for "causes" and "causes and hidden".
        statement : str
            "causes", "linked" (direction unknown), "no link", "hidden" (a latent confounder and no edge),
            "causes and hidden", "unsure", or "passed" (unsure about an edge that the graph lacks).
        reviewer : str, default ""
            The reviewer's name. The verdict replaces that reviewer's earlier verdict on the pair.
        reason : str, default ""
            The justification, shown in the review and the report.

        Raises
        ------
        InvalidParameterError
            If a column or `statement` is unknown, or `source` equals `target`.
        ConflictError
            If the edge forms a cycle with the edges that verdicts or background knowledge orient.

        Examples
        --------
        >>> project = wb.create_project("verdicts.workbench", frame)
        >>> project.add_verdict("Tutoring", "Exam score", "causes", reviewer="first")
        >>> project.log["statement"].tolist()
        ['causes']
        """
        self.record_review_step([Verdict(source, target, statement, reason)], reviewer)

    def record_review_step(
        self, step: ReviewStep, reviewer: str = "", resolves_dispute: bool = False, event_id: str | None = None
    ) -> None:
        """Append verdicts, an undo or a redo to the decision log as one action.

        Parameters
        ----------
        step : sequence of Verdict, "undo" or "redo"
            The verdicts, which are undone together. An undo or a redo applies to the actions of `reviewer`.
        reviewer : str, default ""
            The reviewer's name.
        resolves_dispute : bool, default False
            Whether the verdicts supersede those of the other reviewers.
        event_id : str, optional
            An idempotency key: a call that repeats it is ignored.

        Raises
        ------
        InvalidParameterError
            If `step` is none of the above, or a verdict names an unknown column.
        ConflictError
            If an edge forms a cycle with the edges that verdicts or background knowledge orient.

        Examples
        --------
        >>> project = wb.create_project("steps.workbench", frame)
        >>> project.add_verdict("Commute", "Sleep", "causes")
        >>> project.record_review_step("undo")
        >>> project.log["statement"].tolist()
        ['causes', 'unreviewed']
        """
        validate_types(step=(step, Sequence), reviewer=(reviewer, str), event_id=(event_id, str | None))
        if isinstance(step, str) and step not in ("undo", "redo"):
            raise InvalidParameterError(
                f'`step` must be verdicts, "undo" or "redo"; got {step!r}.', code="unknown_step"
            )
        for verdict in () if isinstance(step, str) else step:
            validate_types(verdict=(verdict, Verdict))
            validate_types(source=(verdict.source, str), target=(verdict.target, str), reason=(verdict.reason, str))
            self._validate_columns(*verdict.pair)
        with write_transaction(self.path, Permission.REVIEW) as connection:
            if not claim_event(connection, event_id):
                return
            project = read_project(connection, self.path)
            if not isinstance(step, str):
                step = [canonicalize_verdict(verdict, project.time_axis) for verdict in step]
            entries = build_step_entries(connection, project.log, step, reviewer, resolves_dispute)
            verdicts = get_effective_verdicts([*project.log, *entries])
            resulting_verdicts = [
                verdicts.get(entry.verdict.pair, replace(entry.verdict, statement=Statement.UNREVIEWED))
                for entry in entries
            ]
            learned_graph = project.runs[-1].learned_graph if project.runs else LearnedGraph(CausalGraph(()))
            learned_graph = replace(learned_graph, pdag=replace(learned_graph.pdag, time_axis=project.time_axis))
            validate_verdicts_acyclic(learned_graph, project.knowledge, verdicts, resulting_verdicts)
            append_log_entries(connection, PAIR_SUBJECT, entries, project.column_ids.__getitem__)

    def set_node_positions(self, positions: Mapping[str, tuple[float, float]]) -> None:
        """Store where the app and the exported images draw nodes.

        Parameters
        ----------
        positions : mapping of str to (float, float)
            The coordinates x and y by column name. Other nodes keep their positions.

        Raises
        ------
        InvalidParameterError
            If a column is unknown, or a position is not a pair of numbers.

        Examples
        --------
        >>> project = wb.create_project("positions.workbench", frame)
        >>> project.set_node_positions({"Sleep": (120, 40)})
        """
        validate_types(positions=(positions, Mapping))
        self._validate_columns(*positions)
        for name, position in positions.items():
            is_pair = isinstance(position, tuple | list) and len(position) == 2
            if not (is_pair and all(isinstance(coordinate, int | float) for coordinate in position)):
                raise InvalidParameterError(f"`positions[{name!r}]` must be a pair of numbers.", code="invalid_type")
        with write_transaction(self.path, Permission.REVIEW) as connection:
            store_column_values(connection, "position", positions)
