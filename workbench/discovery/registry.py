"""The registry of structure learners, and the declarations of the built-in ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

from workbench.discovery.learner import Capability, Learner, LearnerOption
from workbench.errors import InvalidParameterError
from workbench.messages import format_names, quote_name


@dataclass
class _LazyLearner:
    """A learner whose `fit` is the function `entry_point` of `algorithms`, imported on first use."""

    entry_point: str
    capabilities: Capability
    title: str
    guidance: str
    options: tuple[LearnerOption, ...]

    def fit(self, *arguments: Any, **keywords: Any) -> Any:
        return resolve_name(f"workbench.discovery.algorithms.{self.entry_point}")(*arguments, **keywords)


_SCORES = ("adaptive", "bic", "aic", "bdeu")
_SCORE_HELP = "How fit is weighed against size. Adaptive makes the fewest errors; AIC keeps the most edges."
_EFFORT_OPTION = LearnerOption(
    "effort",
    "Effort",
    "How long to look for a better graph. Each step up makes four times as many attempts.",
    "normal",
    choices=("quick", "normal", "thorough", "maximum"),
)


def _make_alpha_option(default: float) -> LearnerOption:
    help_text = "An edge stays only if chance alone would show so strong a relation less often than this."
    return LearnerOption("alpha", "Significance level", help_text, default, bounds=(0.000001, 1.0))


def _make_depth_option(default: int) -> LearnerOption:
    help_text = "Every set of up to this many other columns is tried as an explanation of a link. More is slower."
    return LearnerOption("depth", "Most columns held fixed", help_text, default, bounds=(0, 10))


LEARNERS: dict[str, Learner] = {
    "order": _LazyLearner(
        "model_classes:fit_default_search",
        Capability.WITHIN_CLUSTERS | Capability.ENVIRONMENTS,
        "Order search",
        "Choose this unless you have a reason not to: it makes the fewest errors on most tables.",
        (_EFFORT_OPTION, LearnerOption("score", "Score", _SCORE_HELP, "adaptive", choices=_SCORES)),
    ),
    "hill-climb": _LazyLearner(
        "hill_climbing:fit_hill_climbing",
        Capability.WITHIN_CLUSTERS | Capability.ENVIRONMENTS | Capability.WARM_START,
        "Hill climbing",
        "Choose this for a quick answer on categories, or to improve on a graph that you already have.",
        (
            LearnerOption(
                "score",
                "Score",
                f"{_SCORE_HELP} Automatic is BIC, or adaptive with under five rows for each column.",
                "automatic",
                choices=("automatic", *_SCORES),
            ),
            LearnerOption(
                "tabu",
                "Tabu list length",
                "How many reversals that do not help are tried before giving up. None of them may be undone meanwhile.",
                20,
                bounds=(0, 1000),
            ),
            LearnerOption(
                "restarts",
                "Restarts",
                "How often to disturb the best graph at random and climb again.",
                2,
                bounds=(0, 1000),
            ),
        ),
    ),
    "pc": _LazyLearner(
        "pc:fit_pc",
        Capability.WITHIN_CLUSTERS | Capability.MISSING_VALUES,
        "PC",
        "Choose this when every missing edge should be backed by a test of independence.",
        (_make_alpha_option(0.01), _make_depth_option(4)),
    ),
    "fci": _LazyLearner(
        "fci:fit_fci",
        Capability.WITHIN_CLUSTERS | Capability.LATENT_CONFOUNDERS,
        "FCI",
        "Choose this if things that you did not measure may cause several columns. It claims fewer causes.",
        (_EFFORT_OPTION, _make_alpha_option(0.01), _make_depth_option(0)),
    ),
    "notears": _LazyLearner(
        "notears:fit_notears",
        Capability.NONE,
        "NOTEARS",
        "Choose this for linear coefficients, or to compare with CausalNex; its directions are the least reliable.",
        (
            LearnerOption(
                "penalty",
                "L1 penalty",
                "Pulls coefficients towards zero; higher gives fewer edges. With under five rows for "
                "each column it is raised to the level of chance correlations.",
                0.05,
                bounds=(0.0, 1.0),
            ),
            LearnerOption(
                "lag_penalty",
                "L1 penalty on earlier steps",
                "In a time series, the penalty on edges from earlier steps. The other then applies to "
                "edges within one step.",
                0.05,
                bounds=(0.0, 1.0),
                is_for_series=True,
            ),
            LearnerOption(
                "threshold",
                "Smallest coefficient",
                "Edges with a smaller standardised coefficient are dropped.",
                0.05,
                bounds=(0.0, 1.0),
            ),
            _make_alpha_option(0.001),
            LearnerOption(
                "rounds",
                "Most rounds",
                "Each round presses harder against cycles. A notice says if they were not enough.",
                100,
                bounds=(1, 1000),
            ),
        ),
    ),
}


def resolve_options(method: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return every option of the learner `method`: its validated value in `options`, or its default."""
    if not isinstance(method, str) or method not in LEARNERS:
        raise InvalidParameterError(
            f"There is no method {quote_name(method)}. Choose from {format_names(LEARNERS)}.", code="unknown_method"
        )
    declared = {option.name: option for option in LEARNERS[method].options}
    if unknown := sorted(options.keys() - declared.keys()):
        raise InvalidParameterError(
            f"The method {quote_name(method)} does not take {format_names(unknown)}. "
            f"Its options are {format_names(declared)}.",
            code="unknown_option",
        )
    return {name: option.parse_value(options.get(name, option.default)) for name, option in declared.items()}


def require_capability(method: str, capability: Capability, parameter: str) -> None:
    """Raise unless the learner `method` has `capability`, which the argument `parameter` needs."""
    capable = [name for name, learner in LEARNERS.items() if capability in learner.capabilities]
    if method not in capable:
        raise InvalidParameterError(
            f"The method {quote_name(method)} does not take `{parameter}`. Choose from {format_names(capable)}.",
            code="incompatible_arguments",
        )
