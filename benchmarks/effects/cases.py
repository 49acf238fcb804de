"""Simulated studies with a known effect of "t" on "y". Each is a function of a seed."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

import workbench as wb

_TRUTH_ROWS = 400_000


@dataclass(frozen=True)
class SimulatedStudy:
    """A simulated data set, its graph, and the true effect `truth`.

    `efficient_error` is the standard error of the oracle estimator, which knows the nuisance functions.
    """

    frame: pd.DataFrame
    graph: nx.DiGraph
    truth: float
    efficient_error: float | None = None
    do: dict[str, Any] = field(default_factory=lambda: {"t": 1})
    versus: dict[str, Any] | None = field(default_factory=lambda: {"t": 0})
    fit_options: dict[str, Any] = field(default_factory=dict)
    effect_options: dict[str, Any] = field(default_factory=dict)

    def estimate_effect(self, graph: nx.DiGraph | None = None) -> Any:
        model = wb.fit(self.graph if graph is None else graph, self.frame, **self.fit_options)
        return wb.effect(model, "y", self.do, versus=self.versus, **self.effect_options)


def build_confounded_graph(confounders: list[str], other_causes: list[str] | None = None) -> nx.DiGraph:
    edges = [(name, target) for name in confounders for target in "ty"]
    return nx.DiGraph([("t", "y"), *edges, *((name, "y") for name in other_causes or ())])


def simulate_binary_treatment(
    row_count: int,
    draw_covariates: Callable[[np.random.Generator, int], np.ndarray],
    propensity: Callable[[np.ndarray], Any],
    mean: Callable[[np.ndarray, Any], np.ndarray],
    draw_outcome: Callable[[np.random.Generator, np.ndarray], np.ndarray] = lambda g, mu: g.normal(mu),
    is_randomized: bool = False,
) -> Callable[[int], SimulatedStudy]:
    """Return a simulator. Covariates have shape (covariates, rows); integer ones become categories."""

    def draw_rows(generator: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        x = draw_covariates(generator, count)
        t = 1.0 * (generator.random(count) < propensity(x))
        return x, t, draw_outcome(generator, mean(x, t))

    x, t, y = draw_rows(np.random.default_rng(10**6), _TRUTH_ROWS)
    row_effects, scores = mean(x, 1) - mean(x, 0), propensity(x)
    influence = row_effects + (t / scores - (1 - t) / (1 - scores)) * (y - mean(x, t))
    truth, efficient_error = float(row_effects.mean()), float(influence.std() / np.sqrt(row_count))

    def simulate_study(seed: int) -> SimulatedStudy:
        x, t, y = draw_rows(np.random.default_rng(seed), row_count)
        covariates = {f"x{i}": values.astype(str) if x.dtype.kind == "i" else values for i, values in enumerate(x)}
        graph = build_confounded_graph(*(([], list(covariates)) if is_randomized else (list(covariates),)))
        return SimulatedStudy(pd.DataFrame({**covariates, "t": t, "y": y}), graph, truth, efficient_error)

    return simulate_study


def make_normal_sampler(covariate_count: int) -> Callable[[np.random.Generator, int], np.ndarray]:
    return lambda generator, row_count: generator.standard_normal((covariate_count, row_count))


def make_categorical_sampler(
    covariate_count: int, state_count: int
) -> Callable[[np.random.Generator, int], np.ndarray]:
    return lambda generator, row_count: generator.integers(state_count, size=(covariate_count, row_count))


def draw_bernoulli(generator: np.random.Generator, means: np.ndarray) -> np.ndarray:
    return 1.0 * (generator.random(len(means)) < means)


def simulate_many_parents(parent_count: int) -> Callable[[int], SimulatedStudy]:
    def compute_mean(x: np.ndarray, t: Any) -> np.ndarray:
        return expit(0.8 * t + 0.4 * (x - 1.5).sum(axis=0))

    return simulate_binary_treatment(
        2000, make_categorical_sampler(parent_count, 4), lambda x: 0.5, compute_mean, draw_bernoulli, True
    )


def simulate_missing_outcome(seed: int) -> SimulatedStudy:
    generator = np.random.default_rng(seed)
    t, m_noise, y_noise = 1.0 * (generator.random(2000) < 0.5), *generator.standard_normal((2, 2000))
    m = t + m_noise
    y = np.where(generator.random(2000) < expit(1.5 - m), 2 * m + y_noise, np.nan)
    return SimulatedStudy(pd.DataFrame({"t": t, "m": m, "y": y}), nx.DiGraph(["tm", "my"]), 2.0)


def simulate_missing_confounder(seed: int) -> SimulatedStudy:
    generator = np.random.default_rng(seed)
    z, noise = generator.standard_normal((2, 1500))
    t = draw_bernoulli(generator, expit(z))
    y = t + 1.5 * z + noise
    z = np.where(generator.random(1500) < expit(-1.5 + 0.5 * y), np.nan, z)
    return SimulatedStudy(pd.DataFrame({"z": z, "t": t, "y": y}), build_confounded_graph(["z"]), 1.0)


def simulate_fixed_mediator(seed: int) -> SimulatedStudy:
    generator = np.random.default_rng(seed)
    t = draw_bernoulli(generator, np.full(2000, 0.5))
    m = generator.normal(1.5 * t)
    frame = pd.DataFrame({"t": t, "m": m, "y": generator.normal(2 * m)})
    return SimulatedStudy(frame, nx.DiGraph(["tm", "my", "ty"]), 0.0, None, {"t": 1, "m": 0.75}, {"t": 0, "m": 0.75})


def simulate_dose(
    curve: Callable[[Any], Any], doses: tuple[float, float], is_skewed: bool = False, modifier: float = 0
) -> Callable[[int], SimulatedStudy]:
    def simulate_study(seed: int) -> SimulatedStudy:
        generator = np.random.default_rng(seed)
        a, b, dose_noise, noise = generator.standard_normal((4, 2000))
        t = 0.6 * a + 0.4 * np.abs(b) + dose_noise
        t = np.exp(3 + 1.3 * t) if is_skewed else t
        y = curve(t) * (1 + modifier * a) + a + b**2 / 2 + noise
        frame, truth = pd.DataFrame({"a": a, "b": b, "t": t, "y": y}), curve(doses[0]) - curve(doses[1])
        return SimulatedStudy(frame, build_confounded_graph(["a", "b"]), truth, None, {"t": doses[0]}, {"t": doses[1]})

    return simulate_study


def simulate_merged_confounder(seed: int) -> SimulatedStudy:
    generator = np.random.default_rng(seed)
    z = generator.integers(3, size=1500)
    t = draw_bernoulli(generator, np.array([0.8, 0.2, 0.5])[z])
    frame = pd.DataFrame({"z": np.array(list("abc"))[z], "t": t, "y": generator.normal(t + z)})
    options = {"bins": {"z": wb.Bins(merge={"a": "ab", "b": "ab"})}}
    return SimulatedStudy(frame, build_confounded_graph(["z"]), 1.0, fit_options=options)


def simulate_clusters(
    cluster_count: int, cluster_size: int, effect_deviation: float = 0
) -> Callable[[int], SimulatedStudy]:
    def simulate_study(seed: int) -> SimulatedStudy:
        generator = np.random.default_rng(seed)
        cluster = np.repeat(np.arange(cluster_count), cluster_size)
        cluster_confounder, cluster_coefficients = generator.standard_normal((2, cluster_count))[:, cluster]
        z = generator.normal(size=len(cluster))
        t = draw_bernoulli(generator, expit(cluster_confounder + 0.5 * z))
        y = generator.normal((0.5 + effect_deviation * cluster_coefficients) * t + z - 1.5 * cluster_confounder)
        frame = pd.DataFrame({"group": cluster, "z": z, "t": t, "y": y})
        return SimulatedStudy(frame, build_confounded_graph(["z"]), 0.5, fit_options={"group": "group"})

    return simulate_study


def simulate_series(seed: int) -> SimulatedStudy:
    noise = np.random.default_rng(seed).standard_normal((3, 520))
    w, t, y = noise
    for step in range(2, 520):
        w[step] += 0.7 * w[step - 1]
        t[step] += 0.5 * t[step - 1] + 0.4 * w[step - 1]
        y[step] += 0.4 * y[step - 1] + 0.5 * t[step - 1] + 0.4 * w[step - 2]
    frame = wb.lagged(pd.DataFrame({"w": w, "t": t, "y": y}), wb.Timeline(None, lags=2, detrend=False)).frame
    edges = [("w", "w", 1), ("t", "t", 1), ("y", "y", 1), ("w", "t", 1), ("t", "y", 1), ("w", "y", 2)]
    names = {(name, lag): f"{name} (t-{lag})" if lag else name for name in "wty" for lag in range(3)}
    lagged_edges = [(names[a, lag + shift], names[b, shift]) for a, b, lag in edges for shift in range(3 - lag)]
    bidirected_edges = [("w (t-2)", "t (t-2)"), ("w (t-2)", "y (t-2)"), ("t (t-2)", "y (t-2)"), ("w (t-2)", "y (t-1)")]
    graph = nx.DiGraph(lagged_edges, lags=2, hidden_causes=bidirected_edges)
    return SimulatedStudy(frame, graph, 1.0, None, {"t (t-1)": 1.0}, {"t (t-1)": -1.0})


def simulate_two_stages(seed: int) -> SimulatedStudy:
    generator = np.random.default_rng(seed)
    t = draw_bernoulli(generator, np.full(2000, 0.5))
    latent_confounder = generator.normal(size=2000)
    marker = generator.normal(t + latent_confounder)
    second_treatment = draw_bernoulli(generator, expit(0.6 * marker - 0.5 * t))
    frame = pd.DataFrame(
        {
            "t": t,
            "l": marker,
            "s": second_treatment,
            "y": generator.normal(t + second_treatment + 0.5 * marker + latent_confounder),
        }
    )
    graph = nx.DiGraph(["tl", "ts", "ls", "ty", "ly", "sy"], hidden_causes=[("l", "y")])
    return SimulatedStudy(frame, graph, 2.5, None, {"t": 1, "s": 1}, {"t": 0, "s": 0})


def simulate_front_door(seed: int) -> SimulatedStudy:
    generator = np.random.default_rng(seed)
    z, latent_confounder = generator.standard_normal((2, 2000))
    t = draw_bernoulli(generator, expit(latent_confounder + 0.5 * z))
    m = generator.normal(t + 0.5 * z)
    frame = pd.DataFrame({"z": z, "t": t, "m": m, "y": generator.normal(1.5 * m + 2 * latent_confounder + z)})
    return SimulatedStudy(frame, nx.DiGraph(["zt", "zm", "zy", "tm", "my"], hidden_causes=[("t", "y")]), 1.5)


def simulate_treated_population(seed: int) -> SimulatedStudy:
    generator = np.random.default_rng(seed)
    z = generator.normal(size=3000)
    t = 1.0 * (generator.normal(z) > 1.5)
    truth = 1 + np.exp(-(1.5**2) / 4) / np.sqrt(4 * np.pi) / ndtr(-1.5 / np.sqrt(2))
    frame = pd.DataFrame({"z": z, "t": t, "y": generator.normal(t * (1 + z) + np.abs(z))})
    return SimulatedStudy(frame, build_confounded_graph(["z"]), truth, effect_options={"population": "treated"})


def list_specified_cases() -> dict[str, Callable[[int], SimulatedStudy]]:
    """Return the simulators, by name, that the estimators were designed for."""
    binary, sum_of = simulate_binary_treatment, lambda x: x.sum(axis=0) / np.sqrt(len(x))
    return {
        **{f"Randomized, {count} other four-state causes": simulate_many_parents(count) for count in (2, 5, 7)},
        "Two confounders acting by XOR": binary(
            2000,
            make_categorical_sampler(2, 2),
            lambda x: 0.2 + 0.6 * (x[0] ^ x[1]),
            lambda x, t: 2.0 * (x[0] ^ x[1]) + 0 * t,
        ),
        "Randomized, lognormal outcome": binary(
            1000,
            make_normal_sampler(1),
            lambda x: 0.5,
            lambda x, t: np.exp(0.3 * t + 0.5 * x[0]),
            lambda g, mu: mu * g.lognormal(-0.5, 1, len(mu)),
            True,
        ),
        "Randomized, 0.5% outliers": binary(
            2000,
            make_normal_sampler(1),
            lambda x: 0.5,
            lambda x, t: t + x[0],
            lambda g, mu: g.normal(mu) + 100 * ((g.random(len(mu)) < 0.005) - 0.005),
            True,
        ),
        "16 numeric confounders": binary(
            1500, make_normal_sampler(16), lambda x: expit(sum_of(x)), lambda x, t: t + 2 * sum_of(x)
        ),
        "One confounder, 400 rows": binary(
            400, make_normal_sampler(1), lambda x: expit(x[0]), lambda x, t: expit(1.5 * x[0] - 0.2 * t), draw_bernoulli
        ),
        "100 rows": binary(
            100, make_normal_sampler(2), lambda x: expit(0.6 * sum_of(x)), lambda x, t: 0.6 * t + sum_of(x)
        ),
        "Weak effect": binary(
            1500, make_normal_sampler(3), lambda x: expit(sum_of(x)), lambda x, t: 0.1 * t + sum_of(x)
        ),
        "Rare outcome": binary(
            3000,
            make_normal_sampler(2),
            lambda x: expit(0.7 * sum_of(x)),
            lambda x, t: expit(-4.2 + 0.5 * t + 0.7 * sum_of(x)),
            draw_bernoulli,
        ),
        "U-shaped confounder": binary(
            1500,
            make_normal_sampler(1),
            lambda x: 0.15 + 0.7 * expit(2 * x[0] ** 2 - 2),
            lambda x, t: x[0] ** 2 + 0 * t,
        ),
        "Sine": binary(
            1500,
            make_normal_sampler(2),
            lambda x: expit(1.2 * np.sin(3 * x[0])),
            lambda x, t: t + 2 * np.sin(3 * x[0]) + x[1],
        ),
        "Interactions": binary(
            1500,
            make_normal_sampler(3),
            lambda x: expit(np.tanh(x[0] * x[1]) + 0.4 * x[2]),
            lambda x, t: t * (1 + x[2]) + 1.5 * x[0] * x[1],
        ),
        "Outcome missing given a mediator": simulate_missing_outcome,
        "Confounder missing given the outcome": simulate_missing_confounder,
        "Numeric mediator held fixed": simulate_fixed_mediator,
        "Dose, straight": simulate_dose(lambda dose: 0.5 * dose, (1.5, 0)),
        "Dose 20 against 5, logarithmic": simulate_dose(np.log, (20, 5), is_skewed=True),
        "Dose 500 against 20, logarithmic": simulate_dose(np.log, (500, 20), is_skewed=True),
        "Merged states of a confounder": simulate_merged_confounder,
        "Group-level confounder": simulate_clusters(60, 30),
        "Time series, two lags": simulate_series,
        "Two treatments in sequence": simulate_two_stages,
        "Front door": simulate_front_door,
        "Effect on the treated": simulate_treated_population,
        "Thresholds and a three-way rule": binary(
            2500,
            make_normal_sampler(5),
            lambda x: 0.25 + 0.5 * ((x[0] > 0.3) & (x[1] < 0.5)),
            lambda x, t: t + 2.0 * ((x[0] > 0.3) & (x[1] < 0.5) & (x[2] > -1)),
        ),
        "Dose, faint bend": simulate_dose(lambda dose: 0.3 * dose + 0.03 * dose**2, (2, 0.5)),
    }


def list_held_out_cases() -> dict[str, Callable[[int], SimulatedStudy]]:
    """Return the simulators, by name, that played no part in the design of the estimators."""
    binary = simulate_binary_treatment

    def draw_skewed(generator: np.random.Generator, count: int) -> np.ndarray:
        return np.array([generator.lognormal(size=count), generator.poisson(2, count), generator.standard_t(4, count)])

    def compute_risk_score(x: np.ndarray) -> np.ndarray:
        return np.maximum(x[0], x[1]) - np.abs(x[2] - x[3]) / 2

    return {
        "Maxima and distances": binary(
            2000,
            make_normal_sampler(6),
            lambda x: expit(0.8 * compute_risk_score(x)),
            lambda x, t: 0.5 * t + 2 * compute_risk_score(x),
        ),
        "Skewed and count covariates, count outcome": binary(
            1500,
            draw_skewed,
            lambda x: expit(0.6 * np.log(x[0]) + 0.2 * x[1] - 0.4),
            lambda x, t: np.sqrt(x[0]) * (1 + 0.3 * t) + 0.3 * x[1] + np.abs(x[2]),
            lambda g, mu: 1.0 * g.poisson(mu),
        ),
        "Mostly zero spending": binary(
            2000,
            make_normal_sampler(3),
            lambda x: expit(0.7 * x[0] - 0.5),
            lambda x, t: np.exp(0.4 * x[0] + 0.2 * x[1] + 0.25 * t),
            lambda g, mu: mu * (g.random(len(mu)) < 0.2) * g.exponential(5, len(mu)),
        ),
        "Treatment given to 3%": binary(
            5000, make_normal_sampler(4), lambda x: expit(-3.6 + 0.5 * x[0]), lambda x, t: t + x[0] + np.cos(x[1])
        ),
        "A 30-state confounder": binary(
            2000, make_categorical_sampler(1, 30), lambda x: expit(np.sin(x[0])), lambda x, t: t + 2 * np.sin(x[0])
        ),
        "Dose, saturating": simulate_dose(lambda dose: 2 * np.tanh(dose), (1.5, -0.5)),
        "Dose, modified by a confounder": simulate_dose(lambda dose: 0.5 * dose, (1.5, 0), modifier=0.6),
        "A ring of high risk": binary(
            2000,
            make_normal_sampler(4),
            lambda x: 0.2 + 0.5 * np.exp(-((np.hypot(x[0], x[1]) - 1) ** 2)),
            lambda x, t: expit(0.5 * t - 1 + 2 * np.exp(-((np.hypot(x[0], x[1]) - 1) ** 2))),
            draw_bernoulli,
        ),
        "Three of 40 covariates matter": binary(
            800,
            make_normal_sampler(40),
            lambda x: expit(0.6 * x[0] - 0.5 * x[1] + 0.3 * x[2]),
            lambda x, t: 0.4 * t + x[0] + np.exp(x[1] / 2) - x[2],
        ),
        "Dose, with a threshold": simulate_dose(lambda dose: np.maximum(dose - 0.5, 0), (1.5, -0.5)),
        "400 groups of four": simulate_clusters(400, 4),
        "12 groups that respond differently": simulate_clusters(12, 150, effect_deviation=0.4),
    }
