"""A neural network of three hidden layers, whose inputs can be cut into ramps or turned into waves."""

from dataclasses import dataclass, replace

import numpy as np

from leastwise.catalogue import costs
from leastwise.catalogue.costs import Work
from leastwise.catalogue.method import FirstTry, FollowUp, Method, Plan, Shape, affordable_count
from leastwise.features.encoding import SCALED
from leastwise.methods.families.laplace import LAPLACE
from leastwise.methods.families.linked import LinkedFamily
from leastwise.methods.network.adam import Adam
from leastwise.methods.network.one_cycle import MOST_HELD_INPUTS, scheduled_path
from leastwise.methods.network.waves import PHASES, Band
from leastwise.methods.state import Average, Path
from leastwise.model import size
from leastwise.runtime import threads
from leastwise.runtime.tiles import TILE_ROWS
from leastwise.study.fold_data import FoldData, family_to_fit


@dataclass(frozen=True, kw_only=True)
class _Entry:
    """Of the portfolio."""

    ramps: int = 0  # for each numeric feature
    band: Band | None = None  # of waves
    decay: float
    dropout: float = 0.0
    most_epochs: float


@dataclass(frozen=True, kw_only=True)
class _Settings:
    entry: _Entry
    width: int
    batch: int
    steps: int
    final_networks: int


_FIRST_TRIES = (_Entry(ramps=12, decay=0.1, most_epochs=120), _Entry(decay=0.1, most_epochs=120))

# A first try that was best within this share of its steps overfitted, and calls for restraint, not more steps.
_OVERFITTED_WITHIN = 0.5
# These get their own epochs, or if that is more, so many times the epochs at which the first try was best.
_DROPOUT = _Entry(ramps=16, decay=0.05, dropout=0.15, most_epochs=30)
_DECAYED = _Entry(decay=0.2, most_epochs=20)  # with the first try's ramps
_DROPOUT_STRETCH, _DECAYED_STRETCH = 4, 3

# Otherwise it is trained for longer. With time for two, they embed the columns differently, and so blend well.
_LONGER = _Entry(decay=0.15, most_epochs=800)  # with the first try's ramps
_SECONDS_FOR_TWO = 0.15
_COARSE = _Entry(ramps=6, decay=0.1, dropout=0.03, most_epochs=400)  # if the first try was better without ramps
_FINE = _Entry(ramps=40, decay=0.1, dropout=0.03, most_epochs=400)  # if it was better with them
# Beside fine ramps these beat a longer run of the first try, but they overfit a shorter table.
_QUICK_WAVES = _Entry(band=Band(count=6, lowest=1, highest=30), decay=0.2, most_epochs=300)
_LEAST_ROWS_FOR_WAVES = 8000

# Once each network has ample training, more time buys more kinds of network, in this order.
_RESERVES = (
    _QUICK_WAVES,
    _Entry(band=Band(count=3, lowest=0.5, highest=3), decay=0.15, most_epochs=400),
    _Entry(ramps=12, decay=0.15, most_epochs=800),
    _Entry(band=Band(count=6, lowest=1, highest=12), decay=0.15, dropout=0.05, most_epochs=400),
    _FINE,
)
_MOST_FOLLOW_UPS = 6
_AMPLE_STEPS, _AMPLE_EPOCHS = 6000, 60  # the greater counts, at the medium width

_LAYERS = 3
_NARROW, _MEDIUM, _WIDE = 32, 64, 128
_RATES = {_NARROW: 0.02, _MEDIUM: 0.01, _WIDE: 0.01}
# A wider network is better only if it can take this many steps, and the widest also this many epochs.
_STEPS_FOR_MEDIUM, _STEPS_FOR_WIDE, _EPOCHS_FOR_WIDE = 2500, 8000, 30
_LEAST_STEPS, _LEAST_WANTED_STEPS = 150, 300
_LEAST_BATCHES = 16  # in an epoch
_LEAST_BATCH, _MOST_BATCH, _MOST_BATCH_OF_LONG_TABLE, _LONG_TABLE = 16, 128, 256, 100_000
_ROWS_PER_RAMP = 12
_ROOM_SHARE = 0.5  # of a query

_STOPS = np.array([0.015, 0.03, 0.06, 0.12, 0.2, 0.35, 0.6, 1])  # as shares of the steps
_AVERAGING_SPANS = 20  # the weights are averaged over one part in this many of the run
_SECOND_MOMENT_DECAY = 0.99
_SCALE_RATE = 4  # the features' scales learn this many times as fast as the weights
# A final fit averages several networks, as the fold models would have been averaged.
_FINAL_NETWORKS = 4
_SEED_STRIDE = 1000


def _fit(data: FoldData, settings: _Settings) -> Path:
    rows = data.sample
    entry = settings.entry
    family = family_to_fit(data)
    linked = family if isinstance(family, LinkedFamily) else None
    stops = np.unique((settings.steps * _STOPS).astype(int).clip(1))

    def train(copy: int) -> Path:
        recipe = Adam(
            batch=settings.batch,
            beta2=_SECOND_MOMENT_DECAY,
            decay=entry.decay,
            dropout=entry.dropout,
            averaging=min(_AVERAGING_SPANS / settings.steps, 1),
            scale_rate=_SCALE_RATE,
            absolute=family.loss == LAPLACE.loss,
            seed=data.conditions.seed + _SEED_STRIDE * copy,
        )
        hidden = (settings.width,) * _LAYERS
        rate = _RATES[settings.width]
        return scheduled_path(
            rows.X, rows.y, rows.weights, hidden, entry.ramps, entry.band, rate, recipe, stops, linked
        )

    if not data.conditions.is_final:
        return train(0)
    paths = threads.each(train, range(settings.final_networks))
    return Path(settings=stops, state=lambda stop: Average(tuple(path.state(stop) for path in paths)))


def _batch_size(rows: int) -> int:
    in_whole_tiles = rows // (_LEAST_BATCHES * TILE_ROWS) * TILE_ROWS
    most = _MOST_BATCH if rows < _LONG_TABLE else _MOST_BATCH_OF_LONG_TABLE
    return int(np.clip(in_whole_tiles, _LEAST_BATCH, most))


def _count_inputs(entry: _Entry, shape: Shape) -> int:
    waves_each = entry.band.count * len(PHASES) if entry.band else 0
    return shape.scaled_width + shape.pieces(entry.ramps) + waves_each * int((shape.distinct_values > 2).sum())


def _count_weights(inputs: int, width: int) -> int:
    return inputs * width + (_LAYERS - 1) * width * width


def _fits_in_room(inputs: int, width: int, shape: Shape) -> bool:
    units = inputs + _LAYERS * width
    return size.WEIGHT * _count_weights(inputs, width) + size.UNIT * units <= _ROOM_SHARE * shape.room


def _most_ramps(entry: _Entry, shape: Shape) -> int:
    """That the rows can place, and that leave room for the narrowest network."""
    counts = range(min(entry.ramps, shape.rows // _ROWS_PER_RAMP), 0, -1)
    fitting = (
        count for count in counts if _fits_in_room(_count_inputs(replace(entry, ramps=count), shape), _NARROW, shape)
    )
    return next(fitting, 0)


def _step_work(inputs: int, width: int, batch: int) -> Work:
    weights = _count_weights(inputs, width)
    hidden_weights = weights - inputs * width
    # Each weight serves going forward and in its own gradient, and a hidden one also in passing the error back.
    products = 2 * weights + hidden_weights
    each_row = products * costs.NETWORK_PRODUCT + inputs * costs.NETWORK_INPUT + width * costs.NETWORK_UNIT
    return batch * each_row + weights * costs.NETWORK_WEIGHT + costs.NETWORK_STEP


def _plan(entry: _Entry, shape: Shape, seconds: float) -> Plan[_Settings]:
    """The widest network that can still take enough steps."""
    batch = _batch_size(shape.rows)
    ramps = _most_ramps(entry, shape)
    inputs = _count_inputs(replace(entry, ramps=ramps), shape)
    wanted_steps = max(entry.most_epochs * shape.rows / batch, _LEAST_WANTED_STEPS)

    needed_steps = {
        _WIDE: max(_STEPS_FOR_WIDE, _EPOCHS_FOR_WIDE * shape.rows / batch),
        _MEDIUM: min(wanted_steps, _STEPS_FOR_MEDIUM),
    }
    widths = [
        width for width, steps in needed_steps.items() if seconds / _step_work(inputs, width, batch).seconds >= steps
    ]
    width = max((width for width in widths if _fits_in_room(inputs, width, shape)), default=_NARROW)

    # A long table's inputs are prepared again for every step.
    is_held = shape.rows * inputs <= MOST_HELD_INPUTS
    preparing = (shape.rows if is_held else batch) * inputs * costs.PREPARED_INPUT
    each = _step_work(inputs, width, batch) if is_held else _step_work(inputs, width, batch) + preparing
    steps = affordable_count(seconds, each, _LEAST_STEPS, wanted_steps)
    settings = _Settings(
        entry=replace(entry, ramps=ramps),
        width=width,
        batch=batch,
        steps=steps,
        final_networks=1 if shape.is_compact else _FINAL_NETWORKS,
    )
    return Plan(
        settings=settings,
        work=steps * each + preparing if is_held else steps * each,
        label=f"{_LAYERS} × {width} units",
    )


def _first_plans(shape: Shape, seconds: float) -> list[Plan[_Settings]]:
    return [_plan(entry, shape, seconds) for entry in _FIRST_TRIES]


def _follow_up_plans(shape: Shape, seconds: float, first: FirstTry[_Settings]) -> list[Plan[_Settings]]:
    """Each has an equal share of the time that those before it left."""
    leading = _leading_entries(shape, seconds, first)
    entries = leading + [entry for entry in _RESERVES if entry not in leading]
    count = affordable_count(seconds, _ample_work(shape), len(leading), min(len(entries), _MOST_FOLLOW_UPS))
    plans = []
    for index, entry in enumerate(entries[:count]):
        plans.append(_plan(entry, shape, seconds / (count - index)))
        seconds -= plans[-1].cost
    return plans


def _leading_entries(shape: Shape, seconds: float, first: FirstTry[_Settings]) -> list[_Entry]:
    ramps = first.settings.entry.ramps
    if first.has_settled(shape, _OVERFITTED_WITHIN):
        best_epochs = first.best * first.settings.batch / shape.rows
        decayed = _for_epochs(replace(_DECAYED, ramps=ramps), _DECAYED_STRETCH * best_epochs)
        return [decayed, _for_epochs(_DROPOUT, _DROPOUT_STRETCH * best_epochs)]

    longer = replace(_LONGER, ramps=ramps)
    if seconds <= _SECONDS_FOR_TWO:
        return [longer]
    if not ramps:
        return [longer, _COARSE]
    return [_QUICK_WAVES if shape.rows >= _LEAST_ROWS_FOR_WAVES else longer, _FINE]


def _ample_work(shape: Shape) -> Work:
    batch = _batch_size(shape.rows)
    steps = max(_AMPLE_STEPS, _AMPLE_EPOCHS * shape.rows / batch)
    return steps * _step_work(_count_inputs(_QUICK_WAVES, shape), _MEDIUM, batch)


def _for_epochs(entry: _Entry, epochs: float) -> _Entry:
    return replace(entry, most_epochs=max(epochs, entry.most_epochs))


NETWORK = Method(
    name="mlp",
    encoding=SCALED,
    fit=_fit,
    plans=_first_plans,
    flexibility="steps",
    extrapolates=True,
    budget_share=0.03,
    follow_up=FollowUp(plans=_follow_up_plans, room_to_improve=1.3),
    learns_links=True,
    least_rows=16,
    bytes_per_feature=55_000,
    further_when_averaged=1,
)
