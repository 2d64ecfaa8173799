"""Prints the mean time of one of Tenuo's decisions, in microseconds.

Usage: tenuo_decision.py authorize|constraints SECONDS ALLOWED REFUSED...
Each call is a JSON object of arguments. The limits are those of behest.go.
"""

import json
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import tenuo_core as core
from tenuo.exceptions import TenuoError

TOOL = "transfer"
BATCH = range(1000)


def decider(method: str, args: dict[str, Any]) -> Callable[[], object]:
    """Gives one call straight into Tenuo's Rust core. The holder's signature is made beforehand."""
    issuer, holder = core.SigningKey.generate(), core.SigningKey.generate()
    limits = {
        "iban": core.OneOf(["DE02120300000000202051", "FR1420041010050500013M02606"]),
        "amount": core.Range(min=0.01, max=900),
        "currency": core.Exact("EUR"),
        "memo": core.Regex("^Invoice [0-9]+$"),
    }
    warrant = core.Warrant.issue(issuer, capabilities={TOOL: limits}, ttl_seconds=3600, holder=holder.public_key)
    if method == "constraints":
        return partial(warrant.check_constraints, TOOL, args)
    proof = bytes(warrant.sign(holder, TOOL, args, int(time.time())))
    return partial(core.Authorizer(trusted_roots=[issuer.public_key]).authorize_one, warrant, TOOL, args, proof)


def allows(decide: Callable[[], object]) -> bool:
    """`check_constraints` refuses with a text, and `authorize_one` with an exception."""
    try:
        return not isinstance(decide(), str)
    except TenuoError:
        return False


def main(method: str, seconds: str, allowed: str, *refused: str) -> None:
    for call in refused:
        if allows(decider(method, json.loads(call))):
            sys.exit(f"{call} was allowed")
    decide = decider(method, json.loads(allowed))
    if not allows(decide):
        sys.exit(f"{allowed} was refused")
    count, began = 0, time.perf_counter()
    while count == 0 or time.perf_counter() - began < float(seconds):
        for _ in BATCH:
            decide()
        count += len(BATCH)
    print((time.perf_counter() - began) * 1e6 / count)


if __name__ == "__main__":
    main(*sys.argv[1:])
