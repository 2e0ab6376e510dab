"""`leastwise compile` must reach every kernel, or a container compiles the rest at each start."""

import subprocess
import sys

from leastwise.runtime import kernel_cache

# In a process of its own, where no other test has called a kernel.
LIST_UNCALLED_KERNELS = """
import importlib, pkgutil
from numba.core.dispatcher import Dispatcher
import leastwise
from leastwise.cli.main import main

assert main(["compile"]) == 0
for _, name, _ in pkgutil.walk_packages(leastwise.__path__, "leastwise."):
    if name != "leastwise.__main__":
        for value in vars(importlib.import_module(name)).values():
            if isinstance(value, Dispatcher) and value.__module__ == name and not value.signatures:
                print(f"{name}.{value.__name__}")
"""


def test_every_kernel_is_rehearsed():
    done = subprocess.run([sys.executable, "-c", LIST_UNCALLED_KERNELS], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.split() == []


def test_a_folder_that_cannot_be_written_is_named_at_once(run, tmp_path, monkeypatch):
    (tmp_path / "a file").touch()
    monkeypatch.setattr(kernel_cache, "folders", lambda: [tmp_path / "a file" / "compiled"])
    status, _, errors = run("compile")
    assert status == 2
    assert "a file" in errors
    assert "Compiling" not in errors
