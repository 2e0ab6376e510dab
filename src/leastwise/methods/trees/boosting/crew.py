"""The threads that run the compiled rounds: a team while the cores are free, and otherwise one."""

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


class Crew:
    def __init__(self, rows: Rows, columns: Columns, interactions: Interactions | None, rules: Rules) -> None:
        self._rows = rows
        self._columns = columns
        self._interactions = interactions
        self._rules = rules
        self._form_team(self._team_size())

    def _useful_size(self) -> int:
        codes = self._rows.codes
        most_by_work = max(codes.size // _CELLS_PER_MEMBER, 1)
        most_by_columns = codes.shape[1]
        return min(_LARGEST_TEAM, most_by_columns, most_by_work)

    def _team_size(self) -> int:
        return min(teams.affordable_size(), self._useful_size())

    def _form_team(self, size: int) -> None:
        n_rows, n_columns = self._rows.codes.shape
        self._team = Team.allocate(size, n_rows, self._rules)
        self._members = [Member.allocate(self._team, rank, n_columns) for rank in range(size)]

    def grow(self, loss: Loss, first_round: int, count: int) -> Trees:
        """The next `count` trees, or as many as a team grew before it closed its barrier."""
        with threads.reserved(self._useful_size()):
            return self._grow(loss, first_round, count)

    def _grow(self, loss: Loss, first_round: int, count: int) -> Trees:
        if (size := self._team_size()) != self._team.size:
            self._form_team(size)
        team = self._team._replace(barrier=Barrier.of(size))
        trees = Trees.allocate(count, self._rules.most_nodes, size)

        def work(rank: int) -> int:
            sample = loss.allocate_sample(len(self._rows.codes))
            return boost(
                self._rows,
                self._columns,
                self._interactions,
                self._rules,
                loss,
                team,
                self._members[rank],
                sample,
                first_round,
                trees,
            )

        return trees.first(teams.run(work, team.barrier, count))
