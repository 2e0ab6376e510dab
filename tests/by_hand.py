"""Work printed equations and rules as a reader would."""

import math
import re
from dataclasses import asdict

import by_numbers
import numpy as np
from numpy.testing import assert_allclose

from leastwise.model.summary import plain


def _python(text):
    text = re.sub(r"(\w+) is not missing", r"\1 == \1", text)
    text = re.sub(r"\[(\w+) is missing\]", r"gap['\1']", text)
    text = re.sub(r"(\w+) is missing", r"\1 != \1", text)
    return re.sub(r"\[(\w+) = ([^\]]+)\]", r"(str(\1) == '\2')", text).replace("^", "**")


def work(text, row, target="y"):
    """The mean of the outcomes of the lines that apply, one for each tree."""
    fills = {name: float(value) for name, value in re.findall(r"missing (\w+) counts as (\S+)\.$", text, re.M)}
    gap = {name: value != value for name, value in row.items()}
    tools = {"clip": np.clip, "exp": math.exp, "log": math.log, "gap": gap}
    filled, outcomes = ({name: fills.get(name, value) if gap[name] else value for name, value in row.items()}, [])
    for low, high, name in re.findall(r"^Outside (\S+) to (\S+), (\w+) counts as the nearer", text, re.M):
        filled[name] = np.clip(filled[name], float(low), float(high))
    for condition, name, value in re.findall(rf"^(?:if (.*): )?({target}|z) = (.*)$", text, re.M):
        if not condition or eval(_python(condition), tools | row):
            tools["z"] = eval(_python(value), tools | filled)
            outcomes += [tools["z"]] * (name == target)
    assert len(outcomes) == max(text.count("Tree "), 1)
    return np.mean(outcomes)


def assert_written_out(model, table, target="y"):
    """Its numbers give the predictions exactly, and its rounded text nearly, even far from the training rows."""
    description = model.summary.description
    rows, expected = table.to_dict("records"), model.predict(table)
    numbers = plain(asdict(description))
    assert_allclose([by_numbers.predict(numbers, row) for row in rows], expected, rtol=1e-8)
    by_hand = [work("\n".join(description.lines), row, target) for row in rows]
    assert_allclose(by_hand, expected, rtol=0.02, atol=description.rounding)
