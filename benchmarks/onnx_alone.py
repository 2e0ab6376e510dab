"""Run an ONNX file as a program without leastwise would: `python onnx_alone.py FILE FOLDER`.

It reads the inputs `plain.npz` and `hard.npz` in the folder, and writes `found.npz` there.
"""

import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime

_SINGLE_ROWS = 100


def timed(work, *arguments):
    start = time.perf_counter()
    result = work(*arguments)
    return time.perf_counter() - start, result


def read(path):
    return {name: cells if cells.dtype == float else cells.astype(object) for name, cells in np.load(path).items()}


def main(model, folder):
    sys.modules["leastwise"] = None  # so that importing it would fail
    plain, hard = read(folder / "plain.npz"), read(folder / "hard.npz")
    opening, session = timed(onnxruntime.InferenceSession, model)
    outputs = session.run(None, hard)
    batch, [predicted, *_] = timed(session.run, None, plain)
    rows = [{name: cells[[row]] for name, cells in plain.items()} for row in range(min(_SINGLE_ROWS, len(predicted)))]
    one_row = np.median([timed(session.run, None, row)[0] for row in rows])
    np.savez(folder / "found.npz", outputs=np.column_stack(outputs), opening=opening, batch=batch, one_row=one_row)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
