"""How far apart are the true parts of similar shapes? variety.py SOURCE

This is the yardstick for `bare/mutual_part_cd_l2`. For each test case of the diversity protocol, it takes the ten
training cases that lack the same part and whose rest is nearest, and gives the mean CD-L2 between their missing parts.
"""

import sys

import torch
from torch.utils.data import default_collate

from partlab import ops
from partlab.data import PartData
from partlab.data.parts import SCORE_SCALE
from partlab.ops.scores import mutual_difference
from partlab.shapes.frames import Frame

SIMILAR, MATCHED_POINTS = 10, 192


def framed(cases):
    """Each case's part number, and its rest and missing part in the rest's own frame, with that frame's scale."""
    batch = default_collate(cases).batch
    frame = Frame.of(batch.partial)
    rest = frame.enter(ops.gather(batch.partial, ops.farthest_points(batch.partial, MATCHED_POINTS)))
    return batch.wording.part, rest, frame.enter(batch.missing), frame.scale


if __name__ == "__main__":
    data = PartData(source=sys.argv[1])
    train, test = ([cases[number] for number in range(len(cases))] for cases in map(data.cases, ("train", "test")))
    parts, rests, missing, _ = framed(train)
    spreads = []
    for part, rest, _, scale in zip(*framed([case for case in test if case.stands_for_shape]), strict=True):
        rows = (parts == part).nonzero()[:, 0]
        nearest = rows[ops.chamfer(rest.expand(len(rows), -1, -1), rests[rows]).topk(SIMILAR, largest=False).indices]
        spreads.append(mutual_difference(missing[None, nearest] * scale * SCORE_SCALE) / SIMILAR)
    print(f"{len(spreads)} cases: mutual part CD-L2 ×10³ {1e3 * torch.cat(spreads).mean():.2f}")
