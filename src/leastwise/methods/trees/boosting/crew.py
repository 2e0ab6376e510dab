"""The threads that run the compiled rounds: a team while the cores are free, and otherwise one."""

from dataclasses import dataclass, field

from leastwise.methods.trees.boosting.inputs import Columns, Rows, Rules
from leastwise.methods.trees.boosting.interactions import Interactions
from leastwise.methods.trees.boosting.losses import Loss
from leastwise.methods.trees.boosting.rounds import Trees, boost
from leastwise.methods.trees.boosting.workspace import Member, Team
from leastwise.runtime import teams, threads
from leastwise.runtime.barrier import Barrier

# Members meet twice for each split. With less work each, or more of them, the waiting costs more than they save.
_CELLS_PER_MEMBER = 100_000
_LARGEST_TEAM = 8


@dataclass
class Crew:
    rows: Rows
    columns: Columns
    interactions: Interactions | None
    rules: Rules
    # A wide table's histograms take as long to allocate as a round to run, so they are kept while the size holds.
    _last_team: Team | None = field(default=None, init=False)

    def grow(self, loss: Loss, first_round: int, count: int) -> Trees:
        """The next `count` trees, or as many as a team grew before it closed its barrier."""
        codes = self.rows.codes
        most_by_work = max(codes.size // _CELLS_PER_MEMBER, 1)
        most_by_columns = codes.shape[1]
        with threads.reserved(min(_LARGEST_TEAM, most_by_columns, most_by_work)):
            team = self._team_for(Barrier.of(teams.affordable_size()))
            return self._grow(team, loss, first_round, count)

    def _team_for(self, barrier: Barrier) -> Team:
        if self._last_team is None or self._last_team.barrier.members != barrier.members:
            self._last_team = Team.allocate(barrier, len(self.rows.codes), self.rules)
        return self._last_team._replace(barrier=barrier)

    def _grow(self, team: Team, loss: Loss, first_round: int, count: int) -> Trees:
        n_rows, n_columns = self.rows.codes.shape
        trees = Trees.allocate(count, self.rules.most_nodes, team.barrier.members)

        def work(rank: int) -> int:
            member = Member.allocate(team, rank, n_columns)
            sample = loss.allocate_sample(n_rows)
            return boost(
                self.rows, self.columns, self.interactions, self.rules, loss, team, member, sample, first_round, trees
            )

        return trees.first(teams.run(work, team.barrier, count))
