"""Teams of threads that meet at a barrier, and when to work as one. No result depends on it."""

import time
from collections.abc import Callable

from leastwise.runtime import threads
from leastwise.runtime.barrier import Barrier

# After a team has lost time, work goes on alone for this many times as long, which bounds the share that is lost.
_REST_PER_LOSS = 20
_LONGEST_REST = 5.0  # seconds; the loss may have been a suspended process

_resting_until = 0.0  # busy cores are a fact about the machine, so all fits in the process share it


def affordable_size() -> int:
    """Members spin while they wait, so each needs a core."""
    if time.monotonic() < _resting_until:
        return 1
    return min(threads.count(), threads.cores())


def run(work: Callable[[int], int], barrier: Barrier, n_steps: int) -> int:
    """Call `work` with each member's rank. It returns how many steps it finished, and so does this.

    They are fewer than `n_steps` if the team closed its barrier.
    """
    finished = min(threads.each(work, range(barrier.members)))
    if finished < n_steps:
        seconds_per_step = barrier.seconds_since_work_began() / (finished + 1)
        note_loss(seconds_per_step)
    return finished


def note_loss(seconds: float) -> None:
    """A team closed its barrier, and this much work was thrown away."""
    global _resting_until
    _resting_until = time.monotonic() + min(_REST_PER_LOSS * seconds, _LONGEST_REST)
