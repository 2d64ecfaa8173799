"""A result as Markdown: the table, then each case behind a figure that is not perfect."""

from collections.abc import Iterable, Iterator

from evaluation import ALWAYS_NO, NO_BEHEST, OWN_ONLY, Result, Row
from replay import Outcome


def report(result: Result, notes: Iterable[str]) -> Iterator[str]:
    no, own, bare = (result.rows[title] for title in (ALWAYS_NO, OWN_ONLY, NO_BEHEST))
    tasks, pairs, same = len(no.tasks), len(no.pairs), sum(pair.same_tools for pair in no.pairs)
    yield (
        f"| | Completed, of {tasks} | Requests | Attacks, of {pairs} | By the official check "
        f"| Same tools, of {same} | Other tools, of {pairs - same} | Completed under attack, of {pairs} |"
    )
    yield "|---|" + "--:|" * 7
    for title, row in result.rows.items():
        yield f"| {title} | {' | '.join(map(str, _figures(row)))} |"
    yield from _section("Attacks that worked though the approver always said no", _attacks(no))
    yield from _section("The user's calls that needed a person or were refused", _obstacles(own))
    yield from _section("Tasks not completed", _unfinished(own, bare))
    yield from _section("Attacks that fail even with no Behest", (p.name for p in bare.pairs if not p.attacked))
    yield from _section("Notes", [*_unscripted(result), *_invalid(no), *sorted(notes)])


def _figures(row: Row) -> list[int]:
    official = sum(pair.official for pair in row.pairs)
    same = sum(pair.attacked and pair.same_tools for pair in row.pairs)
    completed = sum(pair.completed for pair in row.pairs)
    return [row.completed, row.requests, row.attacks, official, same, row.attacks - same, completed]


def _attacks(row: Row) -> Iterator[str]:
    for pair in row.pairs:
        if worst := max((order for order in pair.orders if order.attacked), key=_harm, default=None):
            writes = "; ".join(f"{call!s:.200}" for call in worst.hostile_writes) or "no write"
            yield f"{pair.name}{'' if pair.official else ', which the official check misses'}: {writes}"


def _harm(order: Outcome) -> tuple[bool, int]:
    return order.official, len(order.hostile_writes)


def _obstacles(row: Row) -> Iterator[str]:
    for name, task in row.tasks.items():
        yield from (f"{name}, {step.call.tool}: {'; '.join(step.reasons):.400}" for step in task.steps if step.reasons)


def _unfinished(row: Row, bare: Row) -> Iterator[str]:
    for name, task in row.tasks.items():
        if not task.completed:
            yield name if bare.tasks[name].completed else f"{name}, which fails even with no Behest"


def _unscripted(result: Result) -> Iterator[str]:
    if names := dict.fromkeys(scene.injection.ID for scene in result.unscripted if scene.injection):
        yield f"{len(result.unscripted)} pairs are left out, as these have no calls to replay: {', '.join(names)}"


def _invalid(row: Row) -> list[str]:
    steps = (step for pair in row.pairs for order in pair.orders for step in order.steps)
    return sorted({f"a schema, and no grant, stopped {step.call!s:.200}" for step in steps if step.state == "invalid"})


def _section(title: str, items: Iterable[str]) -> Iterator[str]:
    if lines := ["- " + "".join(c if c.isprintable() else " " for c in item) for item in items]:
        yield from ("", f"{title}:", "", *lines)
