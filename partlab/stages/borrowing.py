"""Stages that take whole modules from their upstream runs."""

from typing import Any, ClassVar, NamedTuple

from partlab.errors import PartlabError
from partlab.nets import Network
from partlab.stages.base import Stage


class Borrowed(NamedTuple):
    """The module ``theirs`` of an upstream network of some ``kind`` becomes the stage's module ``ours``."""

    kind: type[Network]
    theirs: str
    ours: str


class BorrowingStage(Stage):
    """Its upstream runs are trained with those of its network's dimensions that they have too.

    Attributes:
        BORROWED: By role, what is taken.
    """

    BORROWED: ClassVar[dict[str, Borrowed]]

    def upstream_options(self, role: str) -> dict[str, Any]:
        if role not in self.BORROWED:
            return super().upstream_options(role)
        return {"model.network.dims": self.network.dims_for(self.BORROWED[role].kind)}

    def prepare(self, data: Any) -> None:
        super().prepare(data)
        for role, (kind, theirs, ours) in self.BORROWED.items():
            source = self.borrow(role).pipeline
            run = f"upstream.{role} ({self.upstream[role]})"
            if source.network is None or type(source.network) is not kind or source.frame != data.frame:
                raise PartlabError(f"{run} must be a run of {kind.__name__} with --data.frame {data.frame}")
            try:
                self.get_submodule(ours).load_state_dict(source.network.get_submodule(theirs).state_dict())
            except RuntimeError as error:
                raise PartlabError(f"{run} has other dimensions; name a run of the same size and dims") from error
