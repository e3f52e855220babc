"""Earlier answers that a new ``complete`` does not replace, and that ``score`` would count among its samples."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from partlab.cli.jobs import Job, identity
from partlab.cli.messages import say
from partlab.errors import name_some
from partlab.files import list_clouds
from partlab.files.ownership import Ledgers


class Leftovers:
    """For each target, the files ``NAME`` and ``NAME_k`` beside it that the command neither reads nor writes."""

    def __init__(self, jobs: Sequence[Job]) -> None:
        self._ledgers = Ledgers()
        self._found: dict[Path, list[Path]] = defaultdict(list)
        inputs = {identity(job.source) for job in jobs}
        # A cloud of the same name in another format is wanted, and `score` refuses the pair.
        written = {path.with_suffix("") for job in jobs for path in job.outputs if path.suffix != ".png"}
        for folder in {job.target.parent for job in jobs if job.target.parent.is_dir()}:
            for path in list_clouds(folder):
                if path.with_suffix("") not in written and identity(path) not in inputs:
                    for name in {path.stem, re.sub(r"_\d+$", "", path.stem)}:
                        self._found[folder / name].append(path)

    def clear(self, job: Job) -> None:
        """Delete the earlier answers for a job's target, and warn of look-alikes that are not partlab's to delete."""
        ledger = self._ledgers[job.target.parent]
        removed = []
        foreign = []
        for path in filter(Path.exists, self._found[job.target.with_suffix("")]):
            if not ledger.owns(path.name):
                foreign.append(path)
            elif ledger.notes[path.name].get("target") == job.target.stem:
                path.unlink()
                removed.append(path)
        if removed:
            say(f"{job.source}: removed the earlier answers {name_some(removed)}")
        if foreign:
            say(f"{job.source}: warning: `partlab score` would take {name_some(foreign)} for samples of this result")
