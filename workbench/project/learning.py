"""Structure learning under a project's knowledge and verdicts, with the result stored as a run."""

from collections.abc import Callable
from typing import Any

from workbench.graph.causal_graph import from_networkx, make_pair
from workbench.graph.provenance import read_provenance
from workbench.progress import report_progress
from workbench.project import results, runs
from workbench.project.state import LearningRequest, ProjectState
from workbench.review.reviewed_graph import LearnedGraph
from workbench.stats.clusters import encode_clusters, is_cluster_level


def learn_project_graph(
    project: ProjectState,
    request: LearningRequest,
    on_graph: Callable[[], object] = lambda: None,
    cluster: str | None = None,
    workers: int | None = None,
) -> None:
    """Learn a graph as specified by `request`, store it as a run of `project`, and run the bootstrap.

    The run is stored, and `on_graph` is called, before the bootstrap starts.
    """
    from workbench.discovery import learning  # deferred, so that progress is shown while numba loads

    dataset = results.get_dataset(project.source)
    knowledge = results.get_effective_knowledge(project, list(dataset.frame))
    options: dict[str, Any] = {"seed": request.seed, "keep": list(dataset.frame), "workers": workers, **request.options}
    frame: Any = dataset.series or dataset.frame
    if experiments := results.get_experiments(project.source):
        frame = results.get_frame_with_clusters(project.source, None)
        options |= {"environment": experiments.column, "targets": experiments.targets_by_environment}
    if (group_column := project.question.group) and request.within_groups:
        frame, options["block"] = results.get_frame_with_clusters(project.source, group_column), group_column
        # Cluster-level columns are excluded. Knowledge about them stays saved, and must not fail the run.
        cluster_codes = encode_clusters(frame[group_column])
        knowledge = knowledge.restrict_to([name for name in frame if not is_cluster_level(frame[name], cluster_codes)])
    elif group_column:
        options["group"] = dataset.filtered_frame[group_column]
    initial_graph = results.get_reviewed_graph(project).graph if request.from_reviewed else None
    result = learning.learn(frame, request.method, knowledge, start=initial_graph, **options)
    forbidden_pairs = [(a, b) for a, b in knowledge.forbidden if not knowledge.allows_edge(b, a)]
    constrained = frozenset(make_pair(*edge) for edge in (*knowledge.required, *knowledge.linked, *forbidden_pairs))
    weights = {(a, b): weight or 0.0 for a, b, weight in result.graph.edges(data="weight")}
    leanings = frozenset((a, b) for a, b, is_leaning in result.graph.edges(data="is_leaning") if is_leaning)
    suspected = frozenset(result.suspected_hidden_causes)
    learned_graph = LearnedGraph(
        from_networkx(result.graph)[0],
        weights,
        constrained,
        is_model_confirmed=result.is_model_confirmed,
        leanings=leanings,
        suspected_pairs=suspected,
    )
    coefficients = {(a, b): value for a, b, value in result.graph.edges(data="coefficient") if value is not None}
    report_progress(1, "Laying out the graph")
    results.compute_graph_layout(learned_graph.pdag.nodes, frozenset(learned_graph.weights), project.lags)
    notices = result.notices + result.report_suspected_hidden_causes()
    run_id = runs.add_run(
        project, request, learned_graph, coefficients, notices, read_provenance(result.graph).experiments
    )
    on_graph()
    if request.bootstrap:
        stability = learning.resample(frame, request.method, knowledge, request.bootstrap, cluster=cluster, **options)
        runs.set_run_stability(project, run_id, stability)
