"""Which rows each member of an ensemble sees, and what the members make of the rows that they did not."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from leastwise.runtime import threads
from leastwise.runtime.arrays import Array, blocks

# So many members' out-of-bag predictions are in memory at once.
_MEMBERS_IN_A_BATCH = 16


@dataclass(frozen=True)
class Sampling:
    """A member's sample follows from its number, so it can be drawn again rather than kept."""

    weights: Array
    seed: int
    share: float = 1.0
    replace: bool = True
    chances: Array | None = None  # of each row at each draw, if they are not equal

    def member_seed(self, member: int) -> int:
        """Never 0, which tells a tree to draw nothing."""
        state = np.random.SeedSequence([self.seed, member]).generate_state(1)
        return int(state[0]) + 1

    @property
    def _takes_every_row(self) -> bool:
        return not self.replace and self.share >= 1

    def drawn(self, member: int) -> Array:
        """The rows of the member's sample."""
        n_rows = len(self.weights)
        if self._takes_every_row:
            return np.arange(n_rows)
        random = np.random.default_rng(self.member_seed(member))
        size = max(round(self.share * n_rows), 1)
        return random.choice(n_rows, size, replace=self.replace, p=self.chances)

    def repeats(self, member: int) -> Array:
        """How many times each row is in the member's sample."""
        return np.bincount(self.drawn(member), minlength=len(self.weights))

    def member_weights(self, member: int) -> Array:
        """Each row's weight with its repeats."""
        return self.weights if self._takes_every_row else self.weights * self.repeats(member)


def out_of_bag_mean(
    predict: Callable[[int, Array], Array], unseen: Callable[[int], Array], n_rows: int, n_members: int
) -> Array:
    """For each row, the mean of `predict(member, rows)` over the members to which it is `unseen`, or else NaN."""

    def predict_unseen(member: int) -> tuple[Array, Array]:
        rows = unseen(member)
        predicted = predict(member, rows) if len(rows) else np.empty(0)
        return rows, predicted

    sums = np.zeros(n_rows)
    counts = np.zeros(n_rows)
    for batch in blocks(n_members, _MEMBERS_IN_A_BATCH):
        for rows, predicted in threads.each(predict_unseen, range(batch.start, batch.stop)):
            sums[rows] += predicted
            counts[rows] += 1
    return np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
