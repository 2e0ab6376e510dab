"""The model behind the benchmark of many cores, on graphs whose times can be worked out by hand."""

import pytest

from benchmarks.replay import Each, Need, Task, TeamWork, Work, seconds_on


def task(*steps):
    return Task([Work(step) if isinstance(step, int) else step for step in steps])


def each(*steps):
    return Each([step if isinstance(step, Task) else task(step) for step in steps])


GIL = Work(1, holds_gil=True)
SERIAL_THING = Need(task(4))
PARALLEL_THING = Need(task(each(2, 2)))


@pytest.mark.parametrize(
    ("graph", "cores", "seconds"),
    [
        pytest.param(task(1, each(2, 3, 4), 5), 1, 15, id="one core adds up"),
        pytest.param(task(1, each(2, 3, 4), 5), 16, 10, id="a stage waits for its slowest task"),
        pytest.param(task(each(1, 1, 2)), 2, 3, id="tasks begin in order"),
        pytest.param(task(each(2, 1, 1)), 2, 2, id="so the longest should be first"),
        pytest.param(task(each(*[task(GIL, 2)] * 4)), 4, 6, id="the GIL is held in turns"),
        pytest.param(task(each(each(1, 1), each(1, 1))), 4, 1, id="inner calls use idle cores"),
        pytest.param(task(each(1, each(1, 1, 1, 1, 1))), 2, 3, id="a waiting caller lends its core"),
        pytest.param(task(each(*[task(SERIAL_THING, 1)] * 3)), 1, 7, id="a thing is made once"),
        pytest.param(task(each(SERIAL_THING, SERIAL_THING, 3)), 2, 7, id="its waiters begin nothing else"),
        pytest.param(task(each(PARALLEL_THING, PARALLEL_THING)), 2, 2, id="but they help to make it"),
        pytest.param(task(TeamWork(8, most_members=8)), 16, 2 + 6 / 8, id="a team has a largest size"),
        pytest.param(task(each(1, TeamWork(8, most_members=8))), 3, 2 + 6 / 2, id="and takes only idle cores"),
    ],
)
def test_replay(graph, cores, seconds):
    assert seconds_on(cores, graph, team_serial_share=0.25) == pytest.approx(seconds)
