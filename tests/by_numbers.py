"""Predict from the `description` of `show --json` alone, as another program would."""

import math

import numpy as np

FUNCTIONS = {
    "identity": lambda z: z,
    "exp": math.exp,
    "square": lambda z: z * z,
    "logistic": lambda z: 1 / (1 + math.exp(-z)),
    "log": math.log,
    "sqrt": math.sqrt,
}


def held(value, low, high):
    """JSON has null for no limit."""
    return np.clip(value, -np.inf if low is None else low, np.inf if high is None else high)


def input_value(record, row):
    cell = row[record["column"]]
    if record["kind"] == "level":
        return float(cell == record["level"])
    if record["kind"] == "gap":
        return float(cell != cell)
    if record["kind"] == "by level":
        return record["by_level"].get(cell, record["unseen"])
    return held(cell, record["low"], record["high"])


def cell_weights(axis, x, row):
    """How a row is shared among an axis's cells."""
    if axis["levels"]:
        level = row[axis["name"]]
        return np.array([level not in axis["levels"], *(level == name for name in axis["levels"])], float)
    knots, value = axis["knots"], x[axis["name"]]
    if value != value:
        return np.eye(len(knots) + 1)[0]
    return np.array([0, *(np.interp(value, knots, unit) for unit in np.eye(len(knots)))])


def passes(rule, x, row):
    for test in rule["number_tests"]:
        value = x[test["input"]]
        is_inside = held(value, test["above"], test["up_to"]) == value != test["above"]
        if not (is_inside if value == value else test["takes_missing"]):
            return False
    return all((row[test["column"]] in test["levels"]) != test["is_negated"] for test in rule["level_tests"])


def predict(description, row):
    x = {record["name"]: input_value(record, row) for record in description["inputs"]}
    filled = x | {one["name"]: one["fill"] for one in description["inputs"] if np.isnan(x[one["name"]])}

    def factor(name):
        function, _, inner = name.removesuffix(")").partition("(")
        return filled[name] if name in filled else FUNCTIONS[function](filled[inner])

    def equation(part):
        terms = part["coefficients"].items()
        products = description["products"]
        return part["intercept"] + sum(c * math.prod(map(factor, products.get(name, [name]))) for name, c in terms)

    z = equation(description)
    z += sum(cell_weights(curve["axis"], x, row) @ curve["values"] for curve in description["curves"])
    for pair in description["pairs"]:
        z += cell_weights(pair["first"], x, row) @ pair["values"] @ cell_weights(pair["second"], x, row)
    for tree in description["trees"]:
        [rule] = (rule for rule in tree if passes(rule, x, row))
        z += held(equation(rule), rule["low"], rule["high"]) / len(description["trees"])

    finish = description["finish"]
    mean = finish["factor"] * FUNCTIONS[finish["inverse"]](held(z, finish["low"], finish["high"]))
    mean *= row[finish["exposure"]] if finish["exposure"] else 1
    mean *= finish["odds_factor"] / (1 + mean * (finish["odds_factor"] - 1))
    return held(mean, finish["floor"], finish["ceiling"])
