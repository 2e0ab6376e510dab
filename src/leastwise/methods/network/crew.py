"""The threads that take a network's steps: a team while the cores are free, and otherwise one."""

from typing import NamedTuple

import numpy as np

from leastwise.methods.network.adam import Adam, AdamState
from leastwise.methods.network.batches import Architecture, Member, Rows, Scratch, take_steps
from leastwise.runtime import teams, threads
from leastwise.runtime.arrays import Array, aligned_zeros, round_up
from leastwise.runtime.barrier import Barrier
from leastwise.runtime.tiles import TILE_ROWS

# Parameters times rows. Members meet three times in each step, and read each other's parameters and units.
_WORK_PER_MEMBER = 1_000_000
_LEAST_ROWS_PER_MEMBER = 16
_LARGEST_TEAM = 8
# Members' parameters start at multiples of this, so that each falls in the same lane of a vector in any team.
_PARAMETERS_PER_BLOCK = 256


class Crew(NamedTuple):
    network: Architecture
    data: Rows
    adam: Adam
    state: AdamState
    scratch: Scratch

    def take_steps(self, order: Array, rates: Array, steps_before: int, losses: Array) -> int:
        """One for each rate, or as many as a team takes before it closes its barrier. Return how many."""
        most_by_work = self.network.scales_start * self.adam.batch // _WORK_PER_MEMBER
        useful = max(min(_LARGEST_TEAM, most_by_work, self.adam.batch // _LEAST_ROWS_PER_MEMBER), 1)
        with threads.reserved(useful):
            barrier = Barrier.of(teams.affordable_size())

            def work(rank: int) -> int:
                member = self._member(rank, barrier)
                return take_steps(
                    self.network,
                    self.data,
                    order,
                    rates,
                    self.adam,
                    steps_before,
                    self.state,
                    self.scratch,
                    member,
                    losses,
                )

            return teams.run(work, barrier, len(rates))

    def _member(self, rank: int, barrier: Barrier) -> Member:
        size = barrier.members
        padded = self.network.layers.padded
        is_last = rank == size - 1

        def first_row(rank: int) -> int:
            return round_up(self.adam.batch * rank // size, TILE_ROWS)

        def first_parameter(rank: int) -> int:
            return self.network.scales_start * rank // size // _PARAMETERS_PER_BLOCK * _PARAMETERS_PER_BLOCK

        return Member(
            barrier=barrier,
            rank=rank,
            row_start=first_row(rank),
            row_stop=first_row(rank + 1),
            parameter_start=first_parameter(rank),
            parameter_stop=len(self.state.parameters) if is_last else first_parameter(rank + 1),
            carried=self.scratch.work.slopes[0, first_row(rank) * padded.max() :],
            transposed=aligned_zeros((int(padded[1:].max(initial=1)) ** 2,), np.float32),
            scales=np.ones(self.data.X.shape[1], np.float32),
        )
