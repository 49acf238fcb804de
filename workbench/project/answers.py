"""The results for a project's question, shared by the report and its reproduction script."""

from dataclasses import dataclass

from workbench.caching import memoize
from workbench.effects.answers import Effect
from workbench.effects.ranking import RankedTreatment, TreatmentRanking, rank_levers
from workbench.errors import WorkbenchError
from workbench.model.expectations import Estimate
from workbench.model.network import Model
from workbench.project import results, scenarios
from workbench.project.advice import Advice, build_advice
from workbench.project.measures import OutcomeMeasure, build_outcome_measure, get_default_outcome, get_default_state
from workbench.project.state import ProjectState, SavedScenario

RANKING_LIMIT = 12

type ScenarioAnswer = tuple[Estimate, Effect | None] | str  # the result of `evaluate_scenario`, or an error message


@dataclass(frozen=True, eq=False)
class ProjectAnswers:
    """The treatment ranking, the recommendation and the saved scenarios' results for one outcome."""

    model: Model
    outcome: str
    measure: OutcomeMeasure
    is_lower: bool
    ranking: TreatmentRanking
    advice: Advice
    treatments: tuple[RankedTreatment, ...]  # changeable treatments first
    scenarios: tuple[tuple[SavedScenario, ScenarioAnswer], ...]


@memoize(maxsize=8)
def get_treatment_ranking(
    model: Model, outcome: str, state: str | None, changeable: tuple[str, ...], limit: int | None = RANKING_LIMIT
) -> TreatmentRanking:
    """Return the cached ranking of treatments for `outcome`, always including those in `changeable`."""
    return rank_levers(model, outcome, state, limit=limit, include=changeable)


def compute_project_answers(
    project: ProjectState, outcome: str | None = None, state: str | None = None, is_lower: bool | None = None
) -> ProjectAnswers:
    """Rank the treatments and evaluate the saved scenarios of `project` for `outcome`.

    The measure is the probability of `state` or, if `state` is None, the default of `get_default_state`.
    `is_lower` is whether a lower outcome is better; it defaults to the goal saved in the project.
    """
    model, changeable = results.get_model(project), project.question.changeable
    variable = model.get_variable(outcome or get_default_outcome(project))
    state = get_default_state(variable) if state is None else variable.states[variable.get_state_index(state)]
    measure = build_outcome_measure(project, variable, state)
    ranking = get_treatment_ranking(model, variable.name, state, changeable)
    is_lower = variable.name in project.lower_outcomes if is_lower is None else is_lower

    def try_evaluate_scenario(scenario: SavedScenario) -> ScenarioAnswer:
        try:
            return scenarios.evaluate_scenario(model, scenario, variable.name, measure)
        except WorkbenchError as error:
            return str(error)

    advice = build_advice(project, ranking, measure, is_lower)
    treatments = tuple(sorted(ranking.levers, key=lambda treatment: treatment.name not in changeable))
    answers = tuple((scenario, try_evaluate_scenario(scenario)) for scenario in project.scenarios)
    return ProjectAnswers(model, variable.name, measure, is_lower, ranking, advice, treatments, answers)
