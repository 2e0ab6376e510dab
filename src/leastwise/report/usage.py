"""The lines that fitted a model and those that use it, quoted so that they can be copied and run."""

import shlex
from typing import NamedTuple

from leastwise.declaring import flag_of
from leastwise.model.forecasting import columns_known_in_advance
from leastwise.model.model import Model
from leastwise.model.provenance import COMMAND_LINE, ESTIMATOR, Provenance, Setting
from leastwise.table.files.text import STANDARD_INPUT
from leastwise.table.names import listing

# These stand for the user's own files.
_MODEL = "model.lwm"
_NEW_ROWS = "new_rows.csv"
_CHECKED_ROWS = "checked_rows.csv"
_NEWER_VALUES = "newer_values.csv"
_PREDICTIONS = "predictions.csv"


class Recipe(NamedTuple):
    purpose: str
    code: str


def origin(provenance: Provenance) -> str:
    """A sentence that names the table, the time and the version."""
    table = provenance.table or "a table in memory"
    if table == STANDARD_INPUT:
        table = "standard input"
    day, _, time = provenance.fitted_at.partition("T")
    return f"Fitted to {table} on {day} at {time.rpartition(':')[0]} UTC, by leastwise {provenance.version}."


def fit_line(provenance: Provenance, target: str, model_file: str | None = None) -> str:
    """The command or the call, whichever was the route."""
    settings = provenance.options | provenance.reading_options
    if provenance.route == ESTIMATOR:
        return _estimator_call(settings)
    if provenance.route == COMMAND_LINE:
        words = [_as_argument(provenance.table or STANDARD_INPUT), "--target", target]
        for name, value in settings.items():
            words += _option_words(name, value)
        if model_file:
            words += ["--model", model_file]
        return _command("fit", *words)
    table = repr(provenance.table) if provenance.table else "table"
    return f"result = lw.compare({', '.join([table, repr(target), *_keywords(settings)])})"


def _estimator_call(settings: dict[str, Setting]) -> str:
    parameters = {"random_state" if name == "seed" else name: value for name, value in settings.items()}
    weights = ", sample_weight" if parameters.pop("weight", None) else ""
    return f"lw.AutoRegressor({', '.join(_keywords(parameters))}).fit(X, y{weights})"


def _keywords(settings: dict[str, Setting]) -> list[str]:
    return [f"{name}={list(value) if isinstance(value, tuple) else value!r}" for name, value in settings.items()]


def _option_words(name: str, value: Setting) -> list[str]:
    option = flag_of(name)
    if value is True:
        return [option]
    values = value if isinstance(value, tuple) else (value,)
    return [word for one in values for word in (option, str(one))]


def _as_argument(file: str) -> str:
    """So that it is not taken for an option."""
    return f"./{file}" if file.startswith("-") and file != STANDARD_INPUT else file


def _command(*words: str) -> str:
    return shlex.join(["leastwise", *words])


def recipes(model: Model, model_file: str | None) -> list[Recipe]:
    """For the report of a comparison. If the name of the model's file is not known, the first one saves it."""
    steps = []
    if model_file is None:
        model_file = _MODEL
        steps.append(Recipe(purpose="Save the model, in Python.", code=f"lw.save(result, {model_file!r})"))
    argument = _as_argument(model_file)
    rows = [_NEW_ROWS] if _needs_rows(model) else []
    predict = ["predict", argument, *rows, "--output", _PREDICTIONS]
    steps.append(Recipe(purpose=_what_predict_does(model), code=_command(*predict)))
    if model.history:
        purpose = f"Forecast on from newer values of {model.target.name!r}, without fitting again."
        steps.append(Recipe(purpose=purpose, code=_command(*predict, "--history", _NEWER_VALUES)))
    steps.append(Recipe(purpose=_what_evaluate_does(model), code=_command("evaluate", argument, _CHECKED_ROWS)))
    python = [
        "import leastwise as lw",
        "",
        f"model = lw.load({model_file!r})",
        f"predictions = model.predict_table({', '.join(map(repr, rows))})",
        f"print(lw.evaluate(model, {_CHECKED_ROWS!r}))",
    ]
    steps.append(Recipe(purpose="Do both in Python, where a data frame can stand for a file.", code="\n".join(python)))
    if export := export_recipe(model, model_file):
        steps.append(export)
    return steps


def export_recipe(model: Model, model_file: str | None) -> Recipe | None:
    """If the model was fitted for a form: the command, or the call if it has no file."""
    provenance = model.summary.provenance
    if not (provenance and provenance.form):
        return None
    purpose = f"Write it in {provenance.form.upper()}, which predicts without leastwise."
    output = f"{(model_file or _MODEL).removesuffix('.lwm')}.{provenance.form}"
    if model_file is None:
        return Recipe(purpose=purpose, code=f"lw.export(result, {output!r})")
    return Recipe(purpose=purpose, code=_command("export", _as_argument(model_file), "--output", _as_argument(output)))


def _needs_rows(model: Model) -> bool:
    return model.history is None or bool(columns_known_in_advance(model.history, model.schema))


def _what_predict_does(model: Model) -> str:
    needed = listing(model.schema.needed_names)
    if model.history:
        forecast = f"Forecast up to {model.history.keys.clock.span(model.history.horizon)} ahead, with intervals."
        return f"{forecast} Each step to come needs a row with {needed}." if _needs_rows(model) else forecast
    sentences = [f"Add a prediction and an interval to new rows, which need {needed}."]
    if exposure := model.schema.exposure_column:
        sentences.append(f"The prediction is the total for the row's {exposure.name!r}.")
    if model.intervals.trials and model.weight:
        sentences.append(f"Give {model.weight.name!r} too, and the interval allows for the row's number of trials.")
    return " ".join(sentences)


def _what_evaluate_does(model: Model) -> str:
    rows = "later rows" if model.history else "fresh rows"
    weighted = f" They are weighted by {model.weight.name!r}, if they have it." if model.weight else ""
    return f"Check its error on {rows} whose {model.target.name!r} is known.{weighted}"
