"""The public tables and the scoring scripts, which are kept beside the project and not in it."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

DATA = Path(os.environ.get("LEASTWISE_DATA", "")).absolute()
FOLDER = DATA.parent / "yardstick"


def is_here():
    if not (FOLDER / "score.py").exists():
        print("Skipped: LEASTWISE_DATA is not set, or has no yardstick/ beside it.")
        return False
    return True


def printed_by(script, *arguments):
    command = [sys.executable, "-B", FOLDER / script, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def module(name):
    sys.dont_write_bytecode = True
    if str(FOLDER) not in sys.path:
        sys.path.append(str(FOLDER))
    return importlib.import_module(name)
