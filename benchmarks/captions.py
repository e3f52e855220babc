"""Do people's captions of whole chairs help as much as the bare part name? captions.py MODEL PARTNET CAPTIONS_CSV

The CSV has the columns anno_id and caption, as Text2Shape's can be matched to PartNet. For each test chair and each
part that a caption names, the part is removed and completed through the public API.
"""

import csv
import sys
import warnings
from collections import defaultdict
from pathlib import Path

import numpy as np
import torch

import partlab
from partlab.data import PartData
from partlab.metrics import ChamferL2
from partlab.protocols.part_cases import part_cases
from partlab.protocols.part_removal import SCORE_SCALE
from partlab.shapes.prompts import named_parts, phrase

if __name__ == "__main__":
    warnings.simplefilter("ignore", partlab.InputWarning)
    model, data, captions = partlab.load(sys.argv[1]), PartData(source=sys.argv[2]), defaultdict(list)
    with Path(sys.argv[3]).open(newline="") as file:
        for row in csv.DictReader(file):
            # The model would refuse it.
            if not model.planner.phrasebook(None).read(row["caption"]).parts:
                continue
            for part in named_parts(data.category, row["caption"]):
                captions[f"{row['anno_id']}-{model.part_names[part]}"].append((row["caption"], part))
    cases, scores, understood = part_cases(data, "test"), [], []
    for number, name in enumerate(cases.names):
        for caption, part in captions[name]:
            case = cases.build(number)
            answers = [
                model.complete(case.input, text, "y", "+z", new_points=len(case.missing))[0]
                for text in (caption, phrase(data.category.parts[part]))
            ]
            understood.append(set(answers[0].labels[answers[0].generated]) == {part})
            new = torch.tensor(np.stack([answer.points[answer.generated] for answer in answers]), dtype=torch.float32)
            scores.append(
                ChamferL2().per_case(new * SCORE_SCALE, torch.tensor(case.missing).expand(2, -1, -1) * SCORE_SCALE)
            )
    everything = 1e3 * torch.stack(scores)
    for title, table in (("captions", everything), ("grew the removed part alone", everything[understood])):
        (caption_cd, bare_cd), error = table.mean(0), table.diff().std() / len(table) ** 0.5
        print(f"{len(table)} {title}: part CD-L2 ×10³ {caption_cd:.2f}, bare name {bare_cd:.2f} (± {error:.2f})")
