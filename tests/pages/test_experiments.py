import workbench as wb
from tests.discovery.simulation import simulate_chain
from tests.pages.helpers import open_page
from workbench.project import catalog


def create_chain_project():
    data = simulate_chain(300).to_csv(index=False).encode()
    return wb.open_project(catalog.create_project_from_bytes("chain", "chain.csv", data))


def test_data_page_suggests_the_environment_and_saves_targets():
    project = create_chain_project()
    app = open_page("data", project.path)
    app.button(key="use_experiments").click().run()
    app.multiselect(key="targets:set m").select("m").run()
    assert project.state.source.experiments.targets_by_environment == {"set m": ["m"]}
    app.selectbox(key="environment").select(None).run()
    assert project.state.source.experiments is None


def test_runs_are_compared_across_a_change_of_knowledge():
    project = create_chain_project()
    project.set_experiments("condition")
    project.learn(bootstrap=0)
    project.set_knowledge(wb.Knowledge(forbidden=[("x", "m"), ("m", "x"), ("x", "y"), ("y", "x")]))
    project.learn(bootstrap=0)
    table = open_page("learn", project.path).dataframe[-1].value
    assert table.set_index("Differing edge").loc["m – x"].tolist() == ["x → m", "no link"]
