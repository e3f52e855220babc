"""How far apart are the true parts of similar shapes? variety.py SOURCE

This is the yardstick for `bare/mutual_part_cd_l2`. For each test case of the diversity protocol, it takes the ten
training cases that lack the same part and whose rest is nearest, and gives the mean CD-L2 between their missing parts.
"""

import sys

import torch

from partlab import ops
from partlab.data import PartData
from partlab.metrics import TotalMutualDifference
from partlab.protocols.base import as_batch
from partlab.protocols.benchmarks import PartRemoval
from partlab.protocols.part_removal import SCORE_SCALE
from partlab.shapes.frames import Frame

SIMILAR = 10
MATCHED_POINTS = 192


def framed(cases):
    """Each case's part number, and its rest and missing part in the rest's own frame, with that frame's scale."""
    given = as_batch(case.input for case in cases)
    frame = Frame.of(given)
    rest = frame.enter(ops.gather(given, ops.farthest_points(given, MATCHED_POINTS)))
    parts = torch.tensor([case.parts[0] for case in cases])
    return parts, rest, frame.enter(as_batch(case.missing for case in cases)), frame.scale


if __name__ == "__main__":
    data = PartData(source=sys.argv[1])
    train, test = (PartRemoval.of(data, split) for split in ("train", "test"))
    parts, rests, missing, _ = framed([train.cases.build(number) for number in range(len(train.cases))])
    chosen = [test.cases.build(number) for number, name in enumerate(test.cases.names) if name in test.diversity_cases]
    spreads = []
    for part, rest, _, scale in zip(*framed(chosen), strict=True):
        rows = (parts == part).nonzero()[:, 0]
        nearest = rows[ops.chamfer(rest.expand(len(rows), -1, -1), rests[rows]).topk(SIMILAR, largest=False).indices]
        spreads.append(TotalMutualDifference().per_case(missing[None, nearest] * scale * SCORE_SCALE) / SIMILAR)
    print(f"{len(spreads)} cases: mutual part CD-L2 ×10³ {1e3 * torch.cat(spreads).mean():.2f}")
