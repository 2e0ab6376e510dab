"""Every kind of object that a model file may hold. Nothing else is ever constructed from one."""

from importlib import import_module

from leastwise.errors import ModelFileError

# A kind's name is part of the file format. Its module can change.
_MODULES = {
    "methods.state": ("Constant", "PerTarget", "Average", "OnColumns", "Chain"),
    "methods.linear.model": ("Linear",),
    "methods.linear.descent": ("Descent",),
    "methods.linear.polynomial": ("Monomials", "Polynomial"),
    "methods.neighbours.points": ("Points",),
    "methods.neighbours.knn": ("NearestNeighbours",),
    "methods.neighbours.local": ("Local",),
    "methods.seasonal": ("Seasonal",),
    "methods.isotonic": ("Isotonic",),
    "methods.trees.forest": ("Forest",),
    "methods.trees.exact.model_tree": ("ModelTree", "Corrected"),
    "methods.network.inputs": ("Inputs",),
    "methods.network.model": ("Network",),
    "methods.kernel.ridge": ("KernelRidge",),
    "table.columns.schema": ("Column", "Schema"),
    "features.encoder": ("Encoder", "Zero"),
    "features.dates": ("DateParts",),
    "features.gaps": ("GapIndicators",),
    "features.values": ("Values",),
    "features.scaling": ("ScaledValues",),
    "features.categories": ("LevelIndicators", "TargetEncoding"),
    "methods.families.normal": ("Normal",),
    "methods.families.laplace": ("Laplace",),
    "model.target": ("TargetScale",),
    "model.blend": ("Member", "Blend"),
    "model.intervals": ("Noise", "Drift", "NewId", "Intervals"),
    "model.extrapolation": ("Domain",),
    "model.examples": ("Examples",),
    "evaluation.scores": ("Scores",),
    "model.summary": ("Entry", "Leaderboard", "Description", "Summary"),
    "model.model": ("Model",),
    "store.saved_estimator": ("SavedEstimator",),
}
KINDS = {kind: f"leastwise.{module}" for module, kinds in _MODULES.items() for kind in kinds}


def is_stored(kind: type) -> bool:
    return KINDS.get(kind.__name__) == kind.__module__


def class_of(kind: str) -> type:
    if kind not in KINDS:
        raise ModelFileError(f"unknown kind of object {kind[:40]!r}")
    return getattr(import_module(KINDS[kind]), kind)
