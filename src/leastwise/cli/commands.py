"""The commands. Each imports what it needs when it runs, so that --help is instant."""

import json
import sys
import warnings
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from leastwise.cli.declared import reads_table, takes
from leastwise.cli.parsing import StrictCommand
from leastwise.errors import InputError
from leastwise.formula_options import FormulaOptions
from leastwise.options import Options
from leastwise.table.dialect import Dialect, DialectOptions

if TYPE_CHECKING:
    from leastwise.model.model import Model

app = typer.Typer(
    help="Regression: try every classical method on a table, and keep the best model.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


Table = Annotated[str, Argument(metavar="TABLE", help="A file, folder or glob, or - for standard input.")]
ModelFile = Annotated[str, Argument(metavar="MODEL", help="A file that fit wrote.")]
Formula = Annotated[str, Argument(metavar="FORMULA", help='Such as "y ~ x * z", or "y ~ x | firm + year".')]
Json = Annotated[bool, Option("--json", help="Print one JSON object.")]
NewerValues = Annotated[
    str | None, Option("--history", metavar="TABLE", help="Newer actual values, for a model of series to go on from.")
]
Level = Annotated[float, Option(metavar="SHARE", help="The share of rows that intervals should cover.")]


def _print(text: object) -> None:
    from leastwise.evaluation.tabulate import printable

    print(printable(str(text)))


def _print_json(value: object) -> None:
    from leastwise.model.summary import plain

    print(json.dumps(plain(value), indent=2))


def _load(path: str) -> "Model":
    from leastwise.store.file import read_file
    from leastwise.store.saved_estimator import SavedEstimator

    model = read_file(path)
    if isinstance(model, SavedEstimator):
        raise InputError(
            f"{path} holds a {model.name} estimator, which knows no table. Use it in Python, with leastwise.load."
        )
    return model


def _load_with_history(path: str, history: str | None, dialect: DialectOptions) -> "Model":
    from leastwise.cli.display import say

    model = _load(path)
    if history is None:
        return model
    with warnings.catch_warnings(record=True, action="always") as notes:
        model = model.with_history(history, **dialect)
    for note in notes or ():
        say(str(note.message))
    return model


def _default_stem(table: str) -> str:
    from leastwise.table.files.text import COMPRESSED

    path = Path(table).absolute()
    while not path.exists() and any(mark in path.name for mark in "*?["):
        path = path.parent
    path = path.with_suffix("") if path.suffix.lower() in COMPRESSED else path
    return "model" if table == "-" else path.stem or "model"


@app.command(cls=StrictCommand)
@takes(options=Options, dialect=Dialect)
def fit(
    table: Table,
    target: Annotated[str, Option(metavar="COL", help="The column to predict.")],
    *,
    options: dict[str, Any],
    model: Annotated[str | None, Option(metavar="PATH", help="By default, <table>.lwm.")] = None,
    report: Annotated[str | None, Option(metavar="PATH", help="By default, <table>.html.")] = None,
    no_report: Annotated[bool, Option("--no-report", help="Write no report.")] = False,
    as_json: Json = False,
    dialect: DialectOptions,
) -> None:
    """Compare all methods, then save the best model and a report."""
    from leastwise.api.comparing import compare_for
    from leastwise.cli.display import progress_display, say
    from leastwise.model.provenance import COMMAND_LINE
    from leastwise.report.wording import model_record, verdict
    from leastwise.runtime.files import check_destination
    from leastwise.runtime.threads import limit
    from leastwise.store.file import write_file
    from leastwise.table.files.folders import files_of

    if report and no_report:
        raise InputError("Give --report or --no-report, not both.")
    model = model or f"{_default_stem(table)}.lwm"
    report = None if no_report else report or f"{_default_stem(table)}.html"
    inputs = [file.path for file in files_of(table)]
    check_destination(model, inputs)
    if report:
        check_destination(report, [*inputs, model])
    with progress_display() as progress, limit(options["threads"]):
        result = compare_for(COMMAND_LINE, table, target, {**options, **dialect}, progress)
        write_file(result.model, model)
        if report:
            progress.advance(0, "report")
            result.report(report, model_file=model)
    if as_json:
        _print_json(model_record(result.model) | {"model": model, "report": report})
        if result.model.holds_rows:
            say(verdict(result.model)[-1])
    else:
        _print("\n".join([repr(result.leaderboard), "", *verdict(result.model, model)]))
    say(f"Wrote {model}{f' and {report}' if report else ''}.")


@app.command(cls=StrictCommand)
@reads_table
def predict(
    model: ModelFile,
    table: Annotated[
        str | None,
        Argument(metavar="[TABLE]", help="As for fit. Without one, the next steps of each series are forecast."),
    ] = None,
    output: Annotated[
        str | None, Option(metavar="PATH", help="A .csv, .parquet or .xlsx file. By default, CSV is printed.")
    ] = None,
    level: Level = 0.9,
    quantile: Annotated[
        list[float] | None, Option(metavar="Q", help="Also add this quantile, as a column such as q0.9. Repeatable.")
    ] = None,
    history: NewerValues = None,
    *,
    dialect: DialectOptions,
) -> None:
    """Add a prediction, an interval and an extrapolation flag to each row."""
    from leastwise.cli.display import say
    from leastwise.model.distribution import as_probabilities
    from leastwise.runtime.files import check_destination
    from leastwise.runtime.overlap import overlapped
    from leastwise.table.files.folders import files_of
    from leastwise.table.writing import write_csv, write_table

    quantiles = as_probabilities(quantile)
    loaded = _load_with_history(model, history, dialect)
    source, reader = loaded.open(table, Dialect(**dialect), with_trials=True)
    watch = loaded.watch()
    extend = partial(loaded.extend, reader=reader, level=level, quantiles=quantiles, watch=watch)
    batches = overlapped(extend, source.as_written().scan())
    if output and output != "-":
        history_files = [file.path for file in files_of(history)] if history else []
        check_destination(output, [model, *source.files, *history_files])
        write_table(batches, output)
    else:
        write_csv(batches, sys.stdout.buffer)
    for note in (*source.notes, *reader.notes):
        say(note)
    if not loaded.intervals.are_finite(level):
        say(f"The training table had too few rows for every {level:.1%} interval to be finite. Use a lower --level.")
    for probability in quantiles:
        if not loaded.intervals.has_finite_quantile(probability):
            say(f"The training table had too few rows to place the {probability} quantile. Use one nearer to 0.5.")
    if loaded.profile:
        say(str(watch.summary()))


@app.command(cls=StrictCommand)
@reads_table
def evaluate(
    model: ModelFile,
    table: Table,
    history: NewerValues = None,
    by: Annotated[str | None, Option(metavar="COL", help="Also break the figures down by this column.")] = None,
    weight: Annotated[
        str | None, Option(metavar="COL", help="How much each row counts. By default, the model's own weight.")
    ] = None,
    level: Level = 0.9,
    as_json: Json = False,
    *,
    dialect: DialectOptions,
) -> None:
    """Measure error, bias and interval coverage on labelled rows."""
    from dataclasses import asdict, replace

    from leastwise.api import evaluating
    from leastwise.cli.display import say

    loaded = _load_with_history(model, history, dialect)
    found = evaluating.evaluate(loaded, table, by=by, level=level, weight=weight, **dialect)
    for note in found.notes:
        say(note)
    if as_json:
        _print_json(asdict(found))
    else:
        _print(replace(found, notes=[]))  # they have gone to standard error


@app.command(cls=StrictCommand)
def show(model: ModelFile, as_json: Json = False) -> None:
    """Print a model's leaderboard, columns, and equation or rules."""
    from leastwise.report.wording import model_record, model_text

    _print_json(model_record(_load(model))) if as_json else _print(model_text(_load(model), model))


@app.command(cls=StrictCommand)
def export(
    model: ModelFile,
    output: Annotated[str, Option(metavar="PATH", help="A .onnx or .sql file.")],
    dialect: Annotated[
        str | None, Option(metavar="NAME", help="Of the SQL: duckdb by default, postgres, sqlite, or a warehouse's.")
    ] = None,
    table: Annotated[str | None, Option(metavar="NAME", help="That the SQL reads. By default, input.")] = None,
    level: Level = 0.9,
) -> None:
    """Write a model as ONNX or SQL, to predict without leastwise."""
    from leastwise.api.exporting import write_export
    from leastwise.api.saving import load
    from leastwise.cli.display import say
    from leastwise.exporting.files import Destination
    from leastwise.runtime.files import check_destination

    check_destination(output, [model])
    destination = Destination.of(output, dialect, table)
    for note in write_export(load(model), destination, level):
        say(note)
    say(f"Wrote {output}.")


@app.command(cls=StrictCommand)
@reads_table
def explain(
    model: ModelFile,
    table: Table,
    row: Annotated[int, Option(metavar="N", help="The row to explain. The first below the header is 1.")],
    history: NewerValues = None,
    as_json: Json = False,
    *,
    dialect: DialectOptions,
) -> None:
    """Say why one row got its prediction."""
    from dataclasses import asdict

    from leastwise.cli.display import say

    if row < 1:
        raise InputError(f"There is no row {row}: rows are counted from 1.")
    loaded = _load_with_history(model, history, dialect)
    source, reader = loaded.open(table, Dialect(**dialect))
    for batch in map(reader.batch, source.scan()):
        if row <= reader.rows_read:
            for note in (*source.notes, *reader.notes):
                say(note)
            found = loaded.explain_raw(batch._replace(raw=batch.raw[[row - 1 - reader.rows_read]]))[0]
            _print_json({"row": row} | asdict(found)) if as_json else _print(found)
            return
    raise InputError(f"There is no row {row:,}: {source.name} has {reader.rows_read:,} rows.")


@app.command(cls=StrictCommand)
@takes(options=FormulaOptions, dialect=Dialect)
def ols(
    table: Table, formula: Formula, *, options: dict[str, Any], as_json: Json = False, dialect: DialectOptions
) -> None:
    """Fit a linear model by formula, with a statistician's write-up."""
    from leastwise.api import formulas

    found = formulas.ols(formula, table, **options, **dialect)
    _print_json(found.to_dict()) if as_json else _print(found)


@app.command(cls=StrictCommand)
@takes(options=FormulaOptions, dialect=Dialect)
def glm(
    table: Table,
    formula: Formula,
    family: Annotated[str, Option(metavar="NAME", help="normal, poisson, gamma, tweedie or binomial.")],
    exposure: Annotated[str | None, Option(metavar="COL", help="Means are in proportion to this column.")] = None,
    power: Annotated[float | None, Option(metavar="P", help="For tweedie. By default, the likeliest.")] = None,
    *,
    options: dict[str, Any],
    as_json: Json = False,
    dialect: DialectOptions,
) -> None:
    """Fit a generalised linear model by formula, with rate or odds ratios."""
    from leastwise.api import formulas

    found = formulas.glm(formula, table, family=family, exposure=exposure, power=power, **options, **dialect)
    _print_json(found.to_dict()) if as_json else _print(found)


@app.command("compile", cls=StrictCommand)
def compile_ahead() -> None:
    """Compile now and not on first use, as when building a container image."""
    from leastwise.api import compiling
    from leastwise.cli.display import say
    from leastwise.runtime.kernel_cache import writable_folder

    folder = writable_folder()
    compiling.compile_ahead(lambda job: say(f"Compiling: {job}."))
    say(f"The compiled code is in {folder}.")
