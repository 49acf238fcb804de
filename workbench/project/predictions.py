"""A project's predictions for the rows of an uploaded table."""

from dataclasses import dataclass, replace

import pandas as pd

from workbench.caching import memoize
from workbench.data.readers.categories import ColumnKind
from workbench.data.readers.table import TableReadOptions, infer_column_types
from workbench.data.spreadsheets import to_safe_csv
from workbench.messages import Notice
from workbench.model.network import Model
from workbench.model.prediction import predict
from workbench.project.storage.tables import Upload


@dataclass(frozen=True, eq=False)
class UploadPredictions:
    upload: Upload
    frame: pd.DataFrame  # the most probable state, and the probability of each state
    notices: tuple[Notice, ...]

    def get_preview(self, row_count: int) -> pd.DataFrame:
        cells = self.upload.cells.grid.slice(0, row_count).to_pandas().astype(str)
        return pd.concat([self.frame.head(row_count), cells], axis=1)

    def to_csv(self) -> bytes:
        return to_safe_csv(pd.concat([self.upload.cells.grid.to_pandas(), self.frame], axis=1))


@memoize(maxsize=1)
def predict_upload(model: Model, read_options: TableReadOptions, upload: Upload, target: str) -> UploadPredictions:
    """Predict `target` for each row of `upload`.

    Columns are parsed with the project's `read_options` and the model's column types, not inferred from the file.
    """
    kinds: dict[str, ColumnKind] = {
        name: "category" if variable.means is None else "number" for name, variable in model.variables.items()
    }
    table = infer_column_types(upload.cells, replace(read_options, decimal=upload.origin.read_options.decimal), kinds)
    result = predict(model, table.frame, target)
    frame = result.frame.round(6).add_prefix(f"chance of {target} = ")
    frame.insert(0, f"predicted {target}", result.frame.dropna().idxmax(axis=1))
    return UploadPredictions(upload, frame, (*table.notices, *result.notices))
