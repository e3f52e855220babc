"""What became of each file of a batch, for other programs to read."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from partlab.inference.placement import Placement
    from partlab.inference.records import Completion

SUMMARY_FORMAT = 1


@dataclass
class Outcome:
    """One input's entry. Its ``status`` is ``done``, ``failed``, or ``pending`` until then."""

    input: str
    status: str = "pending"
    error: str | None = None
    warnings: list[str] = field(default_factory=list)
    category: str | None = None
    pose: dict[str, Any] | None = None
    answers: list[dict[str, Any]] = field(default_factory=list)

    def placed(self, placement: Placement, category: str) -> None:
        _, up, front = placement.rotation
        floor = None if placement.floor is None else float(placement.origin @ up + placement.floor * placement.size)
        self.category = placement.kind or category
        self.pose = {"up": (up.round(6) + 0).tolist(), "front": (front.round(6) + 0).tolist(), "floor": floor}

    def answered(self, answer: Completion, cloud: Path, mesh: Path | None) -> None:
        new = answer.generated
        confidence = answer.confidence[new] if answer.confidence is not None and new.any() else None
        self.answers.append(
            {
                "cloud": str(cloud),
                "mesh": None if mesh is None else str(mesh),
                "prompt": answer.prompt,
                "new_points": int(new.sum()),
                "confidence": None if confidence is None else round(float(confidence.mean()), 4),
            }
        )


def write_summary(path: Path, model: str, outcomes: Sequence[Outcome]) -> None:
    from partlab.files.atomic import write_text
    from partlab.files.ownership import recording

    summary = {
        "format": SUMMARY_FORMAT,
        "model": model,
        "finished": all(outcome.status != "pending" for outcome in outcomes),
        "files": [asdict(outcome) for outcome in outcomes],
    }
    with recording([path]):
        write_text(path, json.dumps(summary, indent=2) + "\n")
