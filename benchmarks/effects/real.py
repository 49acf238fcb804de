"""Textbook studies from the `causaldata` package."""

from importlib.resources import files

import networkx as nx
import pandas as pd

import workbench as wb

NHEFS_CONFOUNDERS = ["sex", "race", "age", "education", "smokeintensity", "smokeyrs", "exercise", "active", "wt71"]
JOB_CONFOUNDERS = ["age", "educ", "black", "hisp", "marr", "nodegree", "re74", "re75"]


def read_study(name: str) -> pd.DataFrame:
    (path,) = (path for path in files("causaldata").joinpath(name).iterdir() if path.name.endswith(".dta"))
    return pd.read_stata(str(path))


def load_smoking() -> pd.DataFrame:
    return read_study("nhefs")[[*NHEFS_CONFOUNDERS, "qsmk", "wt82_71"]]


def load_job_trial() -> pd.DataFrame:
    return read_study("nsw_mixtape")[[*JOB_CONFOUNDERS, "treat", "re78"]]


def load_job_survey() -> pd.DataFrame:
    """The trial's treated rows, with the Current Population Survey as controls."""
    trial = load_job_trial()
    return pd.concat([trial[trial["treat"] == 1], read_study("cps_mixtape")[trial.columns]], ignore_index=True)


def build_study_graph(confounders: list[str], treatment: str, outcome: str) -> nx.DiGraph:
    return nx.DiGraph(
        [(treatment, outcome), *((name, target) for name in confounders for target in (treatment, outcome))]
    )


def learn_study_graph(frame: pd.DataFrame, treatment: str, outcome: str) -> nx.DiGraph:
    """Learn with the time order: all other columns, then `treatment`, then `outcome`."""
    tiers = [[name for name in frame if name not in (treatment, outcome)], [treatment], [outcome]]
    return wb.learn(frame, knowledge=wb.Knowledge(tiers=tiers)).graph
