"""Changes to a project's question, knowledge, model settings and scenarios."""

import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count

from workbench.data.experiments import Experiments, Targets
from workbench.errors import InvalidParameterError
from workbench.graph.knowledge import Knowledge
from workbench.model.bins import Bins
from workbench.model.cpt import validate_prior
from workbench.model.overrides import Override
from workbench.project import results
from workbench.project.edits.handle import ProjectHandle, store_column_values, validate_types
from workbench.project.history import append_override, record_change, revert_change
from workbench.project.permissions import Permission, PermissionDeniedError, get_actor
from workbench.project.state import ProjectQuestion, ProjectState, SavedScenario
from workbench.project.storage.database import put_setting, read_settings, update_mapping_setting, write_transaction
from workbench.project.storage.records import QuestionSchema, ScenarioSchema, read_project
from workbench.project.storage.value_schemas import BinsSchema, ExperimentsSchema, KnowledgeSchema, OverrideSchema


class SettingEdits(ProjectHandle):
    def set_name(self, name: str) -> None:
        """Rename the project. Its file keeps its name.

        Parameters
        ----------
        name : str
            The name that the app and the report show.

        Raises
        ------
        InvalidParameterError
            If `name` is empty.

        Examples
        --------
        >>> project = wb.create_project("named.workbench", frame)
        >>> project.set_name("Tutoring study")
        >>> project.name
        'Tutoring study'
        """
        validate_types(name=(name, str))
        if not name.strip():
            raise InvalidParameterError("A project needs a name. Type one.", code="empty_name")
        with write_transaction(self.path) as connection:
            connection.execute("UPDATE project SET name = ?", [name.strip()])

    def set_question(
        self, outcome: str | None = None, changeable: Sequence[str] = (), group: str | None = None
    ) -> None:
        """Replace the question, which determines the order of the guided review and the recommendation.

        Parameters
        ----------
        outcome : str, optional
            The outcome column.
        changeable : sequence of str, default ()
            The columns that can be intervened on.
        group : str, optional
            The column that identifies clusters of rows. Changing it makes the latest run stale.

        Raises
        ------
        InvalidParameterError
            If the table lacks one of the columns.

        Examples
        --------
        >>> project = wb.create_project("question.workbench", frame)
        >>> project.set_question("Exam score", changeable=["Tutoring"], group="School")
        """
        validate_types(changeable=(changeable, Iterable))
        changeable = (changeable,) if isinstance(changeable, str) else tuple(changeable)
        self._validate_columns(outcome, group, *changeable)
        record = QuestionSchema.encode(ProjectQuestion(outcome, changeable, group), self.state.column_ids)
        with record_change(self.path) as connection:
            put_setting(connection, "question", record)

    def set_experiments(self, environment: str | None, targets: Targets | None = None) -> None:
        """Say which experiment, site or regime each row is from, which makes the latest run stale.

        Parameters
        ----------
        environment : str or None
            The column that names each row's environment. None treats all rows as from one.
        targets : mapping, optional
            For each value of `environment`, the variables that were set in it.

        Raises
        ------
        InvalidParameterError
            If the table lacks a column or an environment, or is a time series.

        Examples
        --------
        >>> project = wb.create_project("sites.workbench", frame)
        >>> project.set_experiments("School")
        >>> "School" in project.training_frame
        True
        """
        state = self.state
        if experiments := Experiments.from_arguments(environment, targets):
            self._validate_columns(environment)
            if state.lags:
                raise InvalidParameterError(
                    "A time series cannot have experiments. Choose one.", code="incompatible_arguments"
                )
            experiments.read_labels(results.get_dataset(replace(state.source, experiments=experiments)).full_frame)
        with record_change(self.path) as connection:
            put_setting(connection, "experiments", ExperimentsSchema.encode(experiments, state.column_ids))

    def set_group_column(self, name: str | None) -> None:
        """Replace the question's group column, which makes the latest run stale.

        Parameters
        ----------
        name : str or None
            The column that identifies clusters of rows. None treats the rows as independent.

        Raises
        ------
        InvalidParameterError
            If the table lacks the column.

        Examples
        --------
        >>> project = wb.create_project("grouped.workbench", frame)
        >>> project.set_group_column("School")
        """
        question = self.state.question
        self.set_question(question.outcome, question.changeable, name)

    def set_outcome_goal(self, outcome: str, is_lower: bool) -> None:
        """Store in which direction the recommendation should move an outcome.

        Parameters
        ----------
        outcome : str
            The outcome column.
        is_lower : bool
            Whether lower values are better. By default, higher values are.

        Raises
        ------
        InvalidParameterError
            If the table lacks the column.

        Examples
        --------
        >>> project = wb.create_project("goal.workbench", frame)
        >>> project.set_outcome_goal("Days absent", is_lower=True)
        """
        validate_types(outcome=(outcome, str))
        self._validate_columns(outcome)
        goals = {str(self.state.column_ids[outcome]): "lower" if is_lower else None}
        with record_change(self.path) as connection:
            update_mapping_setting(connection, "goals", goals)

    def set_knowledge(self, knowledge: Knowledge) -> None:
        """Replace the background knowledge, which makes the latest run stale.

        Parameters
        ----------
        knowledge : Knowledge
            The required and forbidden edges, tiers and other constraints for the next run.

        Raises
        ------
        WorkbenchError
            If `knowledge` names an unknown column, or forms a cycle with the verdicts.

        Examples
        --------
        >>> project = wb.create_project("knowledge.workbench", frame)
        >>> project.set_knowledge(wb.Knowledge(no_effects=["Exam score"]))
        """
        validate_types(knowledge=(knowledge, Knowledge))
        with record_change(self.path) as connection:
            project = read_project(connection, self.path)
            knowledge.check_names(project.column_ids)
            # Raises if the knowledge and the verdicts form a cycle.
            results.get_effective_knowledge(replace(project, knowledge=knowledge), project.column_ids)
            put_setting(connection, "knowledge", KnowledgeSchema.encode(knowledge, project.column_ids))

    def set_bins(self, bins: Mapping[str, Bins | None]) -> None:
        """Store the discretization of columns. In a time series, all lags of a variable share its bins.

        Parameters
        ----------
        bins : mapping of str to Bins or None
            The bins by column name. None restores the automatic bins. Other columns keep theirs.

        Raises
        ------
        InvalidParameterError
            If a column or the `target` of its bins is unknown.

        Examples
        --------
        >>> project = wb.create_project("bins.workbench", frame)
        >>> project.set_bins({"Exam score": wb.Bins(cuts=[50], names=["fail", "pass"])})
        """
        validate_types(bins=(bins, Mapping))
        self._validate_columns(*bins)
        time_axis, ids = self.state.time_axis, self.state.column_ids
        records = {time_axis.get_variable(name): BinsSchema.encode(value, ids) for name, value in bins.items()}
        with record_change(self.path, Permission.MODEL) as connection:
            store_column_values(connection, "bins", records)

    def set_prior(self, prior: str) -> None:
        """Store the prior with which the model's CPTs are estimated.

        Parameters
        ----------
        prior : {"smooth", "bdeu", "k2", "mle"}
            The prior, as in `workbench.fit`. A new project has "smooth".

        Raises
        ------
        InvalidParameterError
            If `prior` is unknown.

        Examples
        --------
        >>> project = wb.create_project("prior.workbench", frame)
        >>> project.set_prior("k2")
        """
        validate_types(prior=(prior, str))
        validate_prior(prior)
        with record_change(self.path, Permission.MODEL) as connection:
            put_setting(connection, "prior", prior)

    def record_override(self, override: Override, reviewer: str = "", withdraw: bool = False) -> None:
        """Append a CPT override, or its withdrawal, to the log.

        Parameters
        ----------
        override : Override
            The change to a CPT. It replaces an earlier override of the same parent configuration.
        reviewer : str, default ""
            The reviewer's name; by default, that of the current actor.
        withdraw : bool, default False
            Whether to withdraw `override` instead of applying it.

        Raises
        ------
        InvalidParameterError
            If `override` names an unknown column.

        Examples
        --------
        >>> project = wb.create_project("override.workbench", frame)
        >>> project.record_override(wb.Override("Tutoring", ruled_out="no", reason="Now compulsory"))
        """
        validate_types(override=(override, Override), reviewer=(reviewer, str))
        fields = OverrideSchema.encode(override, self.state.column_ids)
        with record_change(self.path, Permission.MODEL) as connection:
            append_override(connection, fields, reviewer or get_actor(self.path).name, withdraw)

    def add_scenario(self, scenario: SavedScenario) -> str:
        """Save a scenario as the current actor's, for the What if page and the report.

        Parameters
        ----------
        scenario : SavedScenario
            The title, evidence and interventions, with the fingerprint of the bins that their states refer to.

        Returns
        -------
        str
            The stored title, which has a numeric suffix if another scenario has the given one.

        Raises
        ------
        InvalidParameterError
            If `scenario` names an unknown column.

        Examples
        --------
        >>> from workbench.model.overrides import hash_discretization
        >>> from workbench.project.state import SavedScenario
        >>> project = wb.create_project("scenario.workbench", frame)
        >>> fingerprint = hash_discretization(["Tutoring"], model.variables)
        >>> project.add_scenario(SavedScenario("Tutored", (("Tutoring", "yes"),), (), fingerprint))
        'Tutored'
        """
        validate_types(scenario=(scenario, SavedScenario))
        with record_change(self.path, Permission.REVIEW) as connection:
            project = read_project(connection, self.path)
            titles = {existing.title for existing in project.scenarios}
            candidates = chain([scenario.title], (f"{scenario.title} ({suffix})" for suffix in count(2)))
            title = next(candidate for candidate in candidates if candidate not in titles)
            scenario = replace(scenario, title=title, guest_id=get_actor(self.path).guest_id)
            _store_scenarios(connection, project, [*project.scenarios, scenario])
        return title

    def delete_scenario(self, title: str) -> None:
        """Delete a saved scenario. Do nothing if there is none with that title.

        Parameters
        ----------
        title : str
            The title that `add_scenario` returned.

        Raises
        ------
        WorkbenchError
            If the current actor is a guest who did not save the scenario.

        Examples
        --------
        >>> project = wb.create_project("deletion.workbench", frame)
        >>> project.delete_scenario("Tutored")
        """
        validate_types(title=(title, str))
        with record_change(self.path, Permission.REVIEW) as connection:
            project, actor = read_project(connection, self.path), get_actor(self.path)
            if any(item.title == title and not actor.can_modify(item.guest_id) for item in project.scenarios):
                message = "Someone else saved that scenario. Ask the owner to delete it."
                raise PermissionDeniedError(message, code="not_author")
            _store_scenarios(connection, project, [item for item in project.scenarios if item.title != title])

    def undo_change(self, change_id: int) -> None:
        """Revert a change to the settings. To undo a verdict, use `record_review_step`.

        Parameters
        ----------
        change_id : int
            The `id` of an entry of `workbench.project.history.list_changes`.

        Raises
        ------
        InvalidParameterError
            If the history has no such change.
        ConflictError
            If a value has changed again since, or the restored knowledge forms a cycle with the verdicts.

        Examples
        --------
        >>> from workbench.project.history import list_changes
        >>> project = wb.create_project("undone.workbench", frame)
        >>> project.set_prior("k2")
        >>> project.undo_change(list_changes(project.path)[0].id)
        >>> project.state.prior
        'smooth'
        """

        def validate_knowledge(connection: sqlite3.Connection) -> None:
            if read_settings(connection).get("knowledge"):
                project = read_project(connection, self.path)
                results.get_effective_knowledge(project, project.column_ids)

        revert_change(self.path, change_id, validate_knowledge)


def _store_scenarios(connection: sqlite3.Connection, project: ProjectState, scenarios: list[SavedScenario]) -> None:
    put_setting(connection, "scenarios", [ScenarioSchema.encode(item, project.column_ids) for item in scenarios])
