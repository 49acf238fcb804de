"""The public Python API, after warm-up."""

from collections.abc import Callable, Iterator

import pandas as pd

import workbench as wb
from benchmarks.everything.measuring import BenchmarkInputs, Measurement, measure_call, simulate_probe_network
from workbench.discovery.learning import warm_up_learners
from workbench.relational.examples import company_tables


def benchmark_functions(inputs: BenchmarkInputs) -> Iterator[tuple[str, Measurement]]:
    """Python"""
    warm_up_learners()
    _call_public_functions(
        inputs, inputs.frame.head(300).iloc[:, -8:], lambda name, action: action()
    )  # loads the kernels and libraries
    measurements: list[tuple[str, Measurement]] = []
    _call_public_functions(inputs, inputs.frame, lambda name, action: measurements.append((name, measure_call(action))))
    return iter(measurements)


def _call_public_functions(
    inputs: BenchmarkInputs, frame: pd.DataFrame, measure: Callable[[str, Callable[[], object]], object]
) -> None:
    directory = inputs.directory
    graph = wb.learn(frame).graph
    outcome, treatment = (inputs.outcome, inputs.treatment) if frame is inputs.frame else list(frame)[:2]

    def fit_new_model() -> wb.Model:
        """Return a new model, so that no query reuses cached inference plans."""
        return wb.fit(graph, frame)

    variables = fit_new_model().variables
    state, do = variables[outcome].states[-1], {treatment: variables[treatment].states[-1]}
    frame.to_parquet(directory / "table.parquet")
    frame.to_csv(directory / "part.csv", index=False)
    frame.head(20_000).to_excel(directory / "table.xlsx", index=False)
    measure("`read_table`, CSV", lambda: wb.read_table(directory / "part.csv"))
    measure("`read_table`, Parquet", lambda: wb.read_table(directory / "table.parquet"))
    measure("`read_table`, Excel, up to 20,000 rows", lambda: wb.read_table(directory / "table.xlsx"))
    for method in ("order", "hill-climb", "pc", "notears"):
        measure(f"`learn`, {method}", lambda method=method: wb.learn(frame, method))
    measure("`learn`, 10 resamples", lambda: wb.learn(frame, bootstrap=10))
    measure("`learn`, within groups", lambda: wb.learn(frame, block="site"))
    measure("`lagged`", lambda: wb.lagged(frame, wb.Timeline(None)))
    measure("`learn`, one lag", lambda: wb.learn(frame, lags=1))
    measure("`independence_test`, within groups", lambda: wb.independence_test(frame, outcome, treatment, block="site"))
    measure("`compare`", lambda: wb.compare(graph, graph))
    for suffix in ("graphml", "svg", "png", "html"):
        measure(f"`write_graph`, {suffix}", lambda suffix=suffix: wb.write_graph(graph, directory / f"graph.{suffix}"))
    measure("`read_graph`", lambda: wb.read_graph(directory / "graph.graphml"))
    (directory / "knowledge.txt").write_text(
        f"/knowledge\naddtemporal\n1 {' '.join(list(frame)[1:])}\n2 {next(iter(frame))}\n"
    )
    measure("`read_knowledge`", lambda: wb.read_knowledge(directory / "knowledge.txt"))
    measure("`fit`", fit_new_model)
    measure("`evaluate`", lambda: wb.evaluate(graph, frame, outcome))
    queries: dict[str, Callable[[wb.Model], object]] = {
        "`query`": lambda model: model.query(outcome, do),
        "`query_range`": lambda model: model.query_range(outcome, do=do),
        "`marginals`": lambda model: dict(model.marginals(do)),
        "`what_if`": lambda model: wb.what_if(model, outcome, do=do),
        "`effect`": lambda model: wb.effect(model, outcome, do, state=state),
        "`rank_levers`": lambda model: wb.rank_levers(model, outcome, state),
        "`rank_findings`": lambda model: wb.rank_findings(model, outcome),
        "`derivatives`": lambda model: wb.derivatives(model, outcome, state),
        "`predict`, every row": lambda model: wb.predict(model, frame, outcome),
        "`simulate`, as many rows": lambda model: model.simulate(len(frame)),
        "`to_pgmpy` and `from_pgmpy`": lambda model: wb.Model.from_pgmpy(model.to_pgmpy()),
        "`save`, BIF": lambda model: model.save(directory / "model.bif"),
    }
    for name, run_query in queries.items():
        model = fit_new_model()
        measure(name, lambda run_query=run_query, model=model: run_query(model))
    measure("`read_model`, BIF", lambda: wb.read_model(directory / "model.bif"))

    tables, (links, probes) = company_tables(len(frame), inputs.seed), simulate_probe_network(len(frame), inputs.seed)
    measure("`link_tables`, an employee a row", lambda: wb.link_tables(tables))
    linked = wb.link_tables(tables)
    measure("`discover_linked`", lambda: wb.discover_linked(linked))
    measure("`flatten`", lambda: wb.flatten(linked, "Employee"))
    measure("`predict_probes`, a node a row", lambda: wb.predict_probes(links, probes, probes[["source", "target"]]))
