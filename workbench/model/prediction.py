"""Batch prediction of one variable from the other observed values of each row."""

import numpy as np
import pandas as pd

from workbench.data.variables import Table, coerce_variables, format_state, is_numeric_column
from workbench.errors import InvalidDataError
from workbench.messages import Notice, format_names, pluralize, quote_name
from workbench.model.network import Model


def predict(model: Model, frame: pd.DataFrame, target: str) -> Table:
    """Predict the distribution of `target` for each row of `frame`, by exact inference.

    Parameters
    ----------
    model : Model
        The fitted model.
    frame : pandas.DataFrame
        The evidence. Absent columns, missing values and unknown categories count as unobserved. A `target`
        column is ignored.
    target : str
        The variable to predict.

    Returns
    -------
    Table
        Its `frame` has the index of the input and a column of probabilities per state. A row with
        probability zero under the model is NaN, and is reported in `notices`.

    Raises
    ------
    InvalidParameterError
        If `target` is not a variable of the model.
    InvalidDataError
        If `frame` has none of the model's other variables.
    InferenceTooLargeError
        If exact inference exceeds the memory limit.

    Examples
    --------
    >>> wb.predict(model, frame.head(3), "Tutoring").frame.shape
    (3, 2)
    """
    variable, typed = model.get_variable(target), coerce_variables(frame)
    names = [name for name in model.variables if name in typed.frame and name != variable.name]
    if not names:
        raise InvalidDataError(
            f"The table has none of the model's other columns, such as {format_names(model.variables, 4)}.",
            code="no_predictor_columns",
        )
    circuit, notices = model.network.get_circuit([variable.name], names), list(typed.notices)
    evidence_rows = np.full((len(frame), len(circuit.variable_index)), -1, np.int16)
    for name in names:
        column, predictor = typed.frame[name], model.variables[name]
        codes = predictor.encode_column(column)
        if predictor.means is not None and not is_numeric_column(column):
            numbers = pd.to_numeric(column.astype(object), errors="coerce").astype(float)
            codes = np.maximum(predictor.encode_column(numbers), codes)
        evidence_rows[:, circuit.variable_index[name]] = codes
        if len(unknown_values := column[(codes < 0) & column.notna()].unique()):
            values = format_names(map(format_state, unknown_values), 4)
            text = f"The model has not met {values} in {quote_name(name)}; taken as blank."
            notices.append(Notice(text, (name,), code="unknown_values"))
    if absent_columns := tuple(name for name in model.variables if name not in typed.frame and name != variable.name):
        text = f"The table lacks {format_names(absent_columns)}, taken as not observed."
        notices.append(Notice(text, absent_columns, code="absent_columns"))
    weights, target_factor = np.ones(len(frame)), circuit.variable_index[variable.name]
    _, log_probabilities, probabilities = circuit.evaluate(circuit.leaves, evidence_rows, weights, target_factor)
    if (is_impossible := log_probabilities == -np.inf).any():
        probabilities[is_impossible] = np.nan
        text = f"No prediction for {pluralize(int(is_impossible.sum()), 'row')}: impossible in this model."
        notices.append(Notice(text, code="impossible_rows"))
    return Table(pd.DataFrame(probabilities, frame.index, variable.states), tuple(notices))
