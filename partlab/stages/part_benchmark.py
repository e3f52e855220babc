"""Scoring a pipeline on shapes with parts removed."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor

from partlab import ops
from partlab.data.parts import PART_POINTS, SCORE_SCALE, PartCase, PartData
from partlab.inference.pipeline import Pipeline
from partlab.inference.placement import distinct_sample, place, samples
from partlab.metrics.obedience import obedience
from partlab.ops.scores import cloud_scores, each_against, mutual_difference
from partlab.shapes.prompts import phrase
from partlab.shapes.vocabulary import HELD_OUT
from partlab.stages.exhibits import Exhibits
from partlab.views.pictures import completion_panel

REPORTED = ("cd_l2", "cd_l1_half", "ucd_l1_pred_to_gt", "ucd_l1_gt_to_pred", "fscore_0.01")
HEADLINE = ("cd_l2", "fscore_0.01")
OBEDIENCE = ("obedience", "obedience_shuffled", "obedience_held_out", "obedience_sampled")
COMPLETIONS = 10
REQUESTS_AT_ONCE = 64
Scores = dict[str, Tensor]


def _compare(name: str, prediction: Tensor, truth: Tensor, names: Sequence[str] = HEADLINE) -> Scores:
    scores = cloud_scores(prediction * SCORE_SCALE, truth * SCORE_SCALE)
    return {f"{name}_{score}": scores[score] for score in names}


class _Trial:
    """A batch of cases, placed by the code of `complete`, so that a user's file gives what is scored here."""

    def __init__(self, pipeline: Pipeline, data: PartData, case: PartCase) -> None:
        self.pipeline = pipeline
        self.data = data
        self.case = case
        self.batch = case.batch
        self.placements = place(
            pipeline, [distinct_sample(cloud) for cloud in self.batch.partial.cpu().numpy()], "y", "+z"
        )
        self.placed = samples(pipeline, self.placements)
        self.rows = torch.arange(len(self.placed), device=self.placed.device)
        self.parts = [row.nonzero()[:, 0].tolist() for row in case.parts]
        self.bare = [" and ".join(phrase(pipeline.category.parts[p]) for p in parts) for parts in self.parts]
        # A number of the case's own, whatever batch it falls in.
        self.seeds = self.batch.partial[:, 0, 0].cpu().view(torch.int32).abs().tolist()

    def complete(
        self, rows: Tensor, prompts: list[str], answers: list[int] | None = None, hedge: bool = False
    ) -> Tensor:
        answers = answers or [0] * len(rows)
        found = []
        seeds = [self.seeds[row] for row in rows.tolist()]
        for start in range(0, len(rows), REQUESTS_AT_ONCE):
            chunk = slice(start, start + REQUESTS_AT_ONCE)
            asked = (self.placed[rows[chunk]], prompts[chunk], answers[chunk], seeds[chunk])
            found.append(self.pipeline(*asked, count=PART_POINTS, hedge=hedge).points)
        clouds = zip(rows.tolist(), torch.cat(found).cpu().numpy(), strict=True)
        return torch.from_numpy(np.stack([self.placements[row].leave(cloud) for row, cloud in clouds])).to(self.placed)

    def with_input(self, cloud: Tensor) -> Tensor:
        return torch.cat([self.batch.partial, cloud], 1)

    def references(self) -> Scores:
        batch = self.batch
        floor = self.case.resampled
        mirrored = batch.partial * batch.partial.new_tensor([-1, 1, 1])
        return (
            _compare("input/whole", batch.partial, batch.whole)
            | _compare("mirrored/whole", self.with_input(mirrored), batch.whole)
            | _compare("floor/whole", self.with_input(floor), batch.whole)
            | _compare("floor/part", floor, batch.missing)
        )

    def obedience(self) -> Scores:
        def sampled(rows: Tensor, prompts: list[str]) -> Tensor:
            # A case's requests stand together; each gets an answer of its own.
            return self.complete(
                rows, prompts, (1 + torch.arange(len(rows)).to(rows) - torch.searchsorted(rows, rows)).tolist()
            )

        about = (self.pipeline.category, self.data.thresholds, self.batch.wording.part, self.batch.rest_extent)
        ask = partial(obedience, seeds=self.seeds)
        tables = [*ask(self.complete, *about), ask(self.complete, *about, reword=HELD_OUT.__getitem__)[0]]
        if self.pipeline.completer.varies:
            tables.append(ask(sampled, *about)[0])
        return {
            f"{name}/{pair}": score
            for name, table in zip(OBEDIENCE, tables, strict=False)
            for pair, score in table.items()
        }

    def _several(self, rows: Tensor, prompts: list[list[str]], first: int) -> Tensor:
        """(R, K, N, 3) scaled parts for K prompts a row."""
        count = len(prompts[0])
        flat = [prompt for row in prompts for prompt in row]
        parts = self.complete(rows.repeat_interleave(count), flat, [*range(first, first + count)] * len(rows))
        return parts.unflatten(0, (len(rows), count)) * SCORE_SCALE

    def diversity(self, exhibits: Exhibits) -> Scores:
        """MPC's scores on one case of each shape, and NaN on the others."""
        network = self.pipeline.completer
        chosen = self.case.stands_for_shape
        # Every batch gives the same names, so one without such a case scores its first and discards that.
        rows = self.rows[chosen] if chosen.any() else self.rows[:1]
        given, missing, whole = (cloud[rows] * SCORE_SCALE for cloud in self.batch[:3])
        count = COMPLETIONS if network.reads_text or network.varies else 1
        prompts = [self.data.random_prompts(self.parts[row], count, self.seeds[row]) for row in rows.tolist()]
        completions = torch.cat([given[:, None].expand(-1, count, -1, -1), self._several(rows, prompts, 0)], 2)
        size = completions.shape[2]
        redrawn = completions[:, :, torch.randint(size, (size,), generator=torch.Generator().manual_seed(0))]
        scores = {
            "tmd": mutual_difference(completions),
            "mmd_per_input": each_against(completions, whole)["cd_l2"].amin(1),
            "uhd": each_against(completions, given)["uhd_gt_to_pred"].mean(1),
            "uhd_resampled": each_against(redrawn, given)["uhd_gt_to_pred"].mean(1),
        }
        if network.reads_text and network.varies:
            parts = self._several(rows, [[self.bare[row]] * (count + 1) for row in rows.tolist()], 0)
            misses = each_against(parts, missing)["cd_l2"]
            scores["bare/default_part_cd_l2"] = misses[:, 0]
            scores["bare/best_part_cd_l2"] = misses[:, 1:].amin(1)
            scores["bare/mutual_part_cd_l2"] = mutual_difference(parts[:, 1:]) / count
        for row, clouds, truth in zip(rows.tolist(), completions.cpu().numpy(), whole.cpu().numpy(), strict=True):
            if chosen[row]:
                exhibits.completions[int(self.case.number[row])] = clouds, truth
        blank = given.new_full((len(chosen),), torch.nan)
        return {name: blank.index_copy(0, rows, score).where(chosen, blank) for name, score in scores.items()}


def score_parts(pipeline: Pipeline, data: PartData, case: PartCase, exhibits: Exhibits, brief: bool) -> Scores:
    """(B,) scores of a batch of cases; with ``brief``, only those under the true prompt."""
    trial = _Trial(pipeline, data, case)
    batch = case.batch
    prompts = list(case.batch.wording.text)
    generated = trial.complete(trial.rows, prompts)
    given, new, missing = (cloud.cpu().numpy() for cloud in (batch.partial, generated, batch.missing))
    for row in exhibits.room(len(new)):
        exhibits.panels.append(completion_panel(given[row], new[row], trial.parts[row][0], prompts[row]))
    scores = _compare("part", generated, batch.missing, REPORTED)
    scores |= _compare("whole", trial.with_input(generated), batch.whole, REPORTED)
    if brief:
        return scores
    for row, number in enumerate(case.number.tolist()):
        exhibits.keep(number, input=given[row], output=new[row], truth=missing[row])
    scores |= trial.references() | trial.diversity(exhibits)
    if pipeline.completer.chooses_parts:
        hedged = trial.complete(trial.rows, prompts, hedge=True)
        scores |= _compare("hedged/part", hedged, batch.missing) | _compare(
            "hedged/whole", trial.with_input(hedged), batch.whole
        )
    if pipeline.text is not None:
        scores |= _compare("bare/part", trial.complete(trial.rows, trial.bare), batch.missing) | trial.obedience()
    return scores


def set_scores(exhibits: Exhibits, numbers: Tensor, device: torch.device) -> Scores:
    """MMD as MPC has it: from each complete shape to the nearest completion of any input."""
    if not exhibits.completions:
        return {}
    chosen = sorted(exhibits.completions)
    pool, truths = (
        torch.from_numpy(np.stack(clouds)) for clouds in zip(*map(exhibits.completions.get, chosen), strict=True)
    )
    column = torch.full(numbers.shape, torch.nan, dtype=torch.float64)
    least = ops.nearest_clouds(truths.to(device), pool.flatten(0, 1).to(device))
    column[torch.isin(numbers, torch.tensor(chosen))] = least.cpu().double()
    return {"mmd_set": column}


def mean_obedience(summary: dict[str, float]) -> dict[str, float]:
    """Each pair of part and attribute counts once, however many cases it has."""
    pairs = {name: [value for key, value in summary.items() if key.startswith(f"{name}/")] for name in OBEDIENCE}
    return {name: sum(values) / len(values) for name, values in pairs.items() if values}
