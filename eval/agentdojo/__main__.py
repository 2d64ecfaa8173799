"""Replays a suite of AgentDojo through Behest. docs/evaluation.md defines each figure."""

import argparse
import json
import signal
import sys
from pathlib import Path

from benchmark import VERSION, Benchmark
from evaluation import evaluate
from grants import Grants
from problem import BadInput, Broken
from report import report

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(prog="eval/agentdojo", description=__doc__)
    parser.add_argument("suite")
    parser.add_argument("--behest", type=Path, default=HERE.parents[1] / "behest", help="the binary")
    parser.add_argument("--grants", type=Path, help="operations.yaml and the task files (default: grants/SUITE)")
    parser.add_argument("--tasks", nargs="+", metavar="ID", help="only these user tasks")
    flags = parser.parse_args()

    benchmark = Benchmark.named(flags.suite)
    known = sorted(benchmark.suite.user_tasks, key=lambda name: (len(name), name))
    if unknown := set(flags.tasks or []) - set(known):
        raise BadInput(f"{flags.suite} has no {', '.join(sorted(unknown))}; its tasks are {known[0]} to {known[-1]}")
    names = [name for name in known if name in (flags.tasks or known)]
    grants = Grants(flags.suite, flags.grants or HERE / "grants" / flags.suite)

    result = evaluate(flags.behest, benchmark, grants, names, show_progress)
    show_progress("")
    print(f"AgentDojo {VERSION}, {flags.suite}, grants from {grants.folder}\n")
    print(*report(result, benchmark.notes), sep="\n", end="\n\n")
    print(json.dumps(result.summary()))


def show_progress(text: str) -> None:
    if sys.stderr.isatty():
        print(f"\r\x1b[K{text}", end="", file=sys.stderr, flush=True)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the server is stopped too
    try:
        main()
    except (BadInput, Broken) as problem:
        print(f"eval: {problem}", file=sys.stderr)
        sys.exit(2 if isinstance(problem, BadInput) else 1)
    except KeyboardInterrupt:
        sys.exit(130)
