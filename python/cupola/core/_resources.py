"""The option classes of green contexts."""

from collections.abc import Sequence
from dataclasses import dataclass

from cupola.core.typing import DeviceResourcesType, WorkqueueSharingScopeType


@dataclass
class SMResourceOptions:
    """How to split SMs. A sequence as `count` asks for several groups; the other fields then hold for all or for each.

    Where a number is None the driver chooses it. SMs come in runs of `coscheduled_sm_count` that can share a cluster,
    or of `preferred_coscheduled_sm_count` where possible. `backfill` makes the count up with SMs outside such runs.
    """

    count: int | Sequence[int | None] | None = None
    coscheduled_sm_count: int | Sequence[int | None] | None = None
    preferred_coscheduled_sm_count: int | Sequence[int | None] | None = None
    backfill: bool | Sequence[bool] = False


@dataclass
class WorkqueueResourceOptions:
    """What to change in a WorkqueueResource. `concurrency_limit` is how many streams are expected to run at once."""

    sharing_scope: WorkqueueSharingScopeType | str | None = None
    concurrency_limit: int | None = None

    def __post_init__(self) -> None:
        if self.sharing_scope is not None:
            WorkqueueSharingScopeType(self.sharing_scope)
        if self.concurrency_limit is not None and self.concurrency_limit < 1:
            raise ValueError(f"concurrency_limit must be >= 1, not {self.concurrency_limit}")


@dataclass(slots=True)
class ContextOptions:
    """What a green context may use. Its SMs must all come from one split."""

    resources: DeviceResourcesType
