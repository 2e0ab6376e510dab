"""How the budget for follow-ups is shared among methods, from how their first tries went."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

# A method's claim falls by a factor e when it is behind by this share of its room to improve.
_PATIENCE = 0.25
# A method that the blend uses is worth improving even if it is well behind.
_WORTH_OF_BLEND_WEIGHT = 2
# A lesser claim would buy too little to change anything: as a share of all claims, and by itself.
_LEAST_SHARE, _LEAST_CLAIM = 0.1, 0.01
# So that a method asked for by name gets the budget, however far behind it is.
_TOKEN_CLAIM = 1e-9


@dataclass(frozen=True)
class Standing:
    behind: float  # its error's excess over the least, as a share of that
    blend_weight: float
    room_to_improve: float  # how much more work usually helps it, against boosting's 1


def allocate(standings: Mapping[str, Standing], seconds: float, keep_all: bool) -> dict[str, float]:
    """The seconds for each method that gets any."""
    claims = {name: _claim(standing) for name, standing in standings.items()}
    if not keep_all:
        least = max(_LEAST_SHARE * sum(claims.values()), _LEAST_CLAIM)
        claims = {name: claim for name, claim in claims.items() if claim > least}
    total = sum(claim + _TOKEN_CLAIM for claim in claims.values())
    return {name: seconds * (claim + _TOKEN_CLAIM) / total for name, claim in claims.items()}


def _claim(standing: Standing) -> float:
    chance_of_leading = math.exp(-standing.behind / (_PATIENCE * standing.room_to_improve))
    return standing.room_to_improve * (chance_of_leading + _WORTH_OF_BLEND_WEIGHT * standing.blend_weight)
