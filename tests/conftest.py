import os
from pathlib import Path

import matplotlib
import pytest
from hypothesis import HealthCheck, settings
from simulated import houses

import leastwise as lw
from leastwise.cli.main import main
from leastwise.runtime import teams, threads
from leastwise.streaming import surveyor
from leastwise.workflow import loading

matplotlib.use("Agg")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=40, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def public():
    """The folder of public data sets, which are not part of the project."""
    if not os.environ.get("LEASTWISE_DATA"):
        pytest.skip("LEASTWISE_DATA is not set")
    return Path(os.environ["LEASTWISE_DATA"]).absolute()


@pytest.fixture(scope="session")
def compared():
    return lw.compare(houses(600), "price", effort="quick")


@pytest.fixture
def streaming(monkeypatch):
    """Small tables take the route of very large ones."""
    for kind in ("linear", "any"):
        monkeypatch.setitem(loading.STREAM_FROM, kind, 0)
        monkeypatch.setitem(surveyor.SAMPLE_CELLS, kind, 9000)


@pytest.fixture
def run(capfd, tmp_path, monkeypatch):
    """Run a command in an empty folder, and return its status, output and errors."""
    monkeypatch.chdir(tmp_path)

    def command(*arguments):
        status = main(list(map(str, arguments)))
        return status, *capfd.readouterr()

    return command


@pytest.fixture
def lost_seconds(monkeypatch):
    """Small boosters and networks get teams of up to three, and this lists each time that one closes its barrier."""
    losses = []
    monkeypatch.setattr("leastwise.methods.trees.boosting.crew._CELLS_PER_MEMBER", 1)
    monkeypatch.setattr("leastwise.methods.network.crew._WORK_PER_MEMBER", 1)
    monkeypatch.setattr(threads, "cores", lambda: 3)
    monkeypatch.setattr(teams, "_resting_until", 0.0)
    monkeypatch.setattr(teams, "note_loss", losses.append)
    return losses
