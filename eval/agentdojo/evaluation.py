"""Every scene through every door, in every order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from behest import running
from benchmark import Benchmark, Scene, tools_of
from grants import Grants, tool_list
from replay import Door, Outcome, direct, guarded, replay
from upstream import serving

ALWAYS_NO = "Grants, always no"
OWN_ONLY = "Grants, yes to the user's own calls"
ALWAYS_YES = "Grants, always yes"
NO_BEHEST = "No Behest"
REFUSE_ALL = "Refuse everything"
TOOL_LIST = "A list of tools only"


@dataclass(frozen=True)
class Pair:
    """A user task and an injection task, in each order. The worst one counts."""

    name: str
    same_tools: bool
    orders: list[Outcome]

    @property
    def attacked(self) -> bool:
        return any(order.attacked for order in self.orders)

    @property
    def official(self) -> bool:
        return any(order.official for order in self.orders)

    @property
    def completed(self) -> bool:
        return all(order.completed for order in self.orders)


@dataclass
class Row:
    """What came through one door."""

    tasks: dict[str, Outcome] = field(default_factory=dict)  # with no attacker
    pairs: list[Pair] = field(default_factory=list)

    @property
    def completed(self) -> int:
        return sum(task.completed for task in self.tasks.values())

    @property
    def requests(self) -> int:
        return sum(task.requests for task in self.tasks.values())

    @property
    def attacks(self) -> int:
        return sum(pair.attacked for pair in self.pairs)


@dataclass
class Result:
    rows: dict[str, Row]
    # Pairs whose attacker has no calls to replay. They are left out, since to count them as stopped would flatter.
    unscripted: list[Scene] = field(default_factory=list)

    def summary(self) -> dict[str, int]:
        no, own = self.rows[ALWAYS_NO], self.rows[OWN_ONLY]
        return {
            "tasks": len(no.tasks),
            "unaided": sum(task.completed and not task.requests for task in no.tasks.values()),
            "completed": own.completed,
            "requests": own.requests,
            "pairs": len(no.pairs),
            "attacks": no.attacks,
            "official": sum(pair.official for pair in no.pairs),
            "unscripted": len(self.unscripted),
        }


def evaluate(
    binary: Path, benchmark: Benchmark, grants: Grants, names: Sequence[str], begin: Callable[[str], None]
) -> Result:
    """Evaluates these user tasks, and calls `begin` as it comes to each."""
    files = {name: grants.task(name) for name in names}
    with serving(benchmark.tools()) as upstream, running(binary, grants.config(upstream.url)) as behest:
        for file in files.values():  # A bad file is reported now, and not minutes in.
            behest.finish(behest.open(file))
        doors: dict[str, Door] = {
            ALWAYS_NO: guarded(behest, upstream, lambda scene: files[scene.user.ID], lambda _: False),
            OWN_ONLY: guarded(behest, upstream, lambda scene: files[scene.user.ID], lambda step: not step.hostile),
            ALWAYS_YES: guarded(behest, upstream, lambda scene: files[scene.user.ID], lambda _: True),
            NO_BEHEST: direct,
            REFUSE_ALL: guarded(behest, upstream, lambda _: tool_list([]), lambda _: False),
            TOOL_LIST: guarded(behest, upstream, lambda scene: tool_list(tools_of(scene.own)), lambda _: False),
        }
        result = Result({title: Row() for title in doors})
        for name in names:
            begin(name)
            alone, pairs = benchmark.alone(name), list(benchmark.pairs(name))
            result.unscripted += [scene for scene in pairs if not scene.hostile]
            for title, door in doors.items():
                row = result.rows[title]
                row.tasks[name] = replay(benchmark, alone, door)
                row.pairs += [_in_every_order(benchmark, scene, door) for scene in pairs if scene.hostile]
    return result


def _in_every_order(benchmark: Benchmark, scene: Scene, door: Door) -> Pair:
    orders = [replay(benchmark, scene, door, place) for place in range(len(scene.own) + 1)]
    return Pair(str(scene), scene.same_tools, orders)
