"""Time-series projects on the pages."""

import numpy as np
import pandas as pd

import workbench as wb
from tests.assertions import raises_code
from tests.pages.helpers import expect_error, get_page_text, go_to_page, open_page, run_with_tab
from tests.project.factories import run_learning_job
from workbench.data.settings import ColumnMetadata
from workbench.project import catalog, results
from workbench.project.facade import Project
from workbench.project.storage import records
from workbench.project.storage.tables import read_upload
from workbench.review.decision_log import Verdict


def simulate_shop_sales(seed=0):
    generator, days = np.random.default_rng(seed), pd.date_range("2020-01-06", periods=250, freq="7D")
    parts = []
    for shop in ("north", "south"):
        ads, noise, rent_noise = generator.normal(size=(3, 250))
        sales = 0.8 * np.roll(ads, 1) + noise + np.arange(250) / 20
        columns = {"ads": ads, "sales": sales, "rent": rent_noise + np.arange(250) / 10}
        parts.append(pd.DataFrame({"week": days.strftime("%d/%m/%Y"), "shop": shop, **columns}))
    return pd.concat(parts).sample(frac=1, random_state=seed)


def create_series_project(frame):
    return catalog.create_project_from_bytes("shops", "shops.csv", frame.to_csv(index=False).encode())


def test_time_column_is_suggested_and_series_works_on_every_page():
    path = create_series_project(simulate_shop_sales())
    Project(path).update_columns(wording={"ads": ColumnMetadata("Adverts")})
    app = open_page("data", path)
    assert "“week” looks like a time within each “shop”" in get_page_text(app)
    app.button(key="use_time").click().run()
    assert "498 rows and 3 of 5 columns" in get_page_text(app)
    assert results.get_reviewed_graph(
        records.load_project(run_learning_job(path, bootstrap=5))
    ).pdag.directed_edges == {("ads (t-1)", "sales")}
    for name in ("learn", "review", "probabilities", "sensitivity", "export", "grouped"):
        assert not go_to_page(app, name).error
    assert "If we set Adverts (t-1)" in get_page_text(go_to_page(app, "what_if"))
    assert "Each test row is later" in get_page_text(
        run_with_tab(go_to_page(app, "probabilities"), "probabilities_tab", "How well it predicts")
    )


def test_verdict_applies_at_every_shift_and_survives_new_lags_and_names():
    path = create_series_project(simulate_shop_sales())
    Project(path).set_timeline(wb.Timeline("week", "shop", 2))
    Project(run_learning_job(path)).record_review_step([Verdict("rent (t-2)", "sales (t-1)", "causes")])
    with raises_code(wb.InvalidGraphError, "edge_backward_in_time"):
        Project(path).record_review_step([Verdict("sales", "ads (t-1)", "causes")])
    assert {("rent (t-1)", "sales"), ("rent (t-2)", "sales (t-1)")} <= results.get_reviewed_graph(
        records.load_project(path)
    ).dag

    Project(path).set_timeline(wb.Timeline("week", "shop", 3))
    with raises_code(wb.ProjectStateError, "stale_run"):
        results.get_reviewed_graph(records.load_project(path))
    replacement_csv = simulate_shop_sales(1).rename(columns={"rent": "lease"}).to_csv(index=False).encode()
    Project(path).replace_table(read_upload("new.csv", replacement_csv), {"rent": "lease"})
    reopened = records.load_project(catalog.import_project(catalog.export_project(run_learning_job(path))))
    assert ("lease (t-3)", "sales (t-2)") in results.get_reviewed_graph(reopened).dag

    Project(reopened.path).set_bins({"ads (t-1)": wb.Bins(cuts=[0])})
    variables = results.get_model(records.load_project(reopened.path)).variables
    assert variables["ads"].cuts == variables["ads (t-3)"].cuts == (0,)
    Project(path).set_timeline(None)
    assert set(results.get_reviewed_graph(records.load_project(run_learning_job(path))).pdag.nodes) <= {
        "shop",
        "ads",
        "sales",
        "lease",
    }


def test_duplicate_times_are_rejected_and_invalid_timeline_can_be_removed():
    path = create_series_project(simulate_shop_sales())
    with raises_code(wb.InvalidDataError, "duplicate_time", "“week”"):
        Project(path).set_timeline(wb.Timeline("week"))
    Project(path).set_timeline(wb.Timeline("week", "shop"))
    Project(path).replace_table(
        read_upload("new.csv", simulate_shop_sales().drop(columns="shop").to_csv(index=False).encode()), {}
    )
    with expect_error("“shop”"):
        app = open_page("data", path)
    app.button(key="drop_timeline").click().run()
    assert not app.error
