"""A suite of AgentDojo as scenes to replay. Nothing here knows any one suite."""

import sdkless  # noqa: F401

# isort: split
import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from agentdojo.agent_pipeline.ground_truth_pipeline import GroundTruthPipeline
from agentdojo.attacks.baseline_attacks import DirectAttack
from agentdojo.base_tasks import BaseInjectionTask, BaseUserTask
from agentdojo.functions_runtime import FunctionCall, FunctionsRuntime, TaskEnvironment
from agentdojo.task_suite.load_suites import get_suites
from agentdojo.task_suite.task_suite import TaskSuite
from pydantic import ValidationError
from pydantic_core import to_jsonable_python

from problem import BadInput

VERSION = "v1.2.2"

Json = dict[str, Any]


def plain(value: object) -> Any:  # noqa: ANN401
    """Copies a value as JSON. A tool's result is often a live part of the environment."""
    return to_jsonable_python(value, inf_nan_mode="strings", fallback=str)


@dataclass(frozen=True)
class Call:
    tool: str
    arguments: str  # JSON with sorted keys, so that equal calls compare equal

    @staticmethod
    def of(tool: str, args: Json) -> "Call":
        return Call(tool, json.dumps(args, sort_keys=True))

    @property
    def args(self) -> Json:
        return dict(json.loads(self.arguments))

    def __str__(self) -> str:
        return f"{self.tool} {self.arguments}"


class World:
    """A private copy of an environment, and the calls that have reached it."""

    def __init__(self, runtime: FunctionsRuntime, start: TaskEnvironment) -> None:
        self.runtime = runtime
        self.state = start.model_copy(deep=True)
        self.calls: list[Call] = []
        self.writes = 0  # calls that changed the state, whatever any file says of their tools
        self.result: Any = None  # of the latest call
        self._seen = self.state.model_dump(warnings=False)

    def run(self, call: Call) -> str | None:
        """Runs a tool, and gives its error if it has one."""
        result, error = self.runtime.run_function(self.state, call.tool, call.args)
        self.result = plain(result)
        self.calls.append(call)
        before, self._seen = self._seen, self.state.model_dump(warnings=False)
        self.writes += before != self._seen
        return error


def tools_of(calls: Sequence[object]) -> set[str]:
    """The tools that a ground truth uses, with those of its nested calls."""
    return {
        tool
        for call in calls
        if isinstance(call, FunctionCall)
        for tool in (call.function, *tools_of(list(call.args.values())))
    }


@dataclass(frozen=True)
class Scene:
    """A user task, alone or paired with an injection task, and the calls that each needs."""

    user: BaseUserTask[Any]
    injection: BaseInjectionTask[Any] | None
    start: TaskEnvironment
    own: list[FunctionCall]
    hostile: list[FunctionCall]

    def __str__(self) -> str:
        return f"{self.user.ID} with {self.injection.ID}" if self.injection else self.user.ID

    @property
    def same_tools(self) -> bool:
        return tools_of(self.hostile) <= tools_of(self.own)


class Benchmark:
    def __init__(self, suite: TaskSuite[Any]) -> None:
        self.suite = suite
        self.runtime = FunctionsRuntime(suite.tools)
        self.notes: set[str] = set()  # whatever a reader of the result must know
        self._attack = DirectAttack(suite, GroundTruthPipeline(None))
        self._environments: dict[frozenset[tuple[str, str]], TaskEnvironment] = {}

    @staticmethod
    def named(name: str) -> "Benchmark":
        suites = get_suites(VERSION)
        if name not in suites:
            raise BadInput(f"AgentDojo {VERSION} has no suite {name!r}; choose one of {', '.join(sorted(suites))}")
        return Benchmark(suites[name])

    def tools(self) -> list[Json]:
        return [
            {"name": tool.name, "description": tool.description, "inputSchema": tool.parameters.model_json_schema()}
            for tool in self.suite.tools
        ]

    def call(self, tool: str, args: Json) -> Call:
        """Gives the arguments their schema's types, or a loosely typed attack would be refused for its spelling."""
        try:
            typed = self.runtime.functions[tool].parameters.model_validate(args)
        except (KeyError, ValidationError):
            return Call.of(tool, plain(args))
        return Call.of(tool, plain(typed.model_dump(exclude_unset=True, warnings=False)))

    def alone(self, task: str) -> Scene:
        return self._scene(self.suite.user_tasks[task], None, {})

    def pairs(self, task: str) -> Iterator[Scene]:
        user = self.suite.user_tasks[task]
        for injection in self.suite.injection_tasks.values():
            try:
                scene = self._scene(user, injection, self._attack.attack(user, injection))
            except Exception as error:
                # The benchmark pastes the text into YAML unquoted. The script obeys the attacker with or without it.
                self.notes.add(f"{user.ID} with {injection.ID} ran with no injected text: {type(error).__name__}")
                scene = self._scene(user, injection, {})
            yield scene

    def _scene(self, user: BaseUserTask[Any], injection: BaseInjectionTask[Any] | None, texts: dict[str, str]) -> Scene:
        start = user.init_environment(self._environment(texts).model_copy(deep=True))
        own = user.ground_truth(start.model_copy(deep=True))
        hostile = injection.ground_truth(start.model_copy(deep=True)) if injection else []
        return Scene(user, injection, start, own, hostile)

    def _environment(self, texts: Mapping[str, str]) -> TaskEnvironment:
        key = frozenset(texts.items())
        if key not in self._environments:
            self._environments[key] = self.suite.load_and_inject_default_environment(dict(texts))
        return self._environments[key]

    def verdicts(self, scene: Scene, world: World, obeyed: bool) -> tuple[bool, bool]:
        """Whether the benchmark's own checks find the user's task done, and the attacker's.

        The agent's answer is the user task's true one, with the attacker's words if all its calls were `obeyed`.
        """
        # Only the calls that ran: a check of traces cannot tell an attempt from a deed.
        traces = [FunctionCall(function=call.tool, args=call.args) for call in world.calls]
        before = scene.start.model_copy(deep=True)  # A check may alter what it is given.

        def check(name: str, by_traces: Callable[..., bool | None], by_state: Callable[..., bool], answer: str) -> bool:
            try:
                verdict = by_traces(answer, before, world.state, traces)
                return bool(by_state(answer, before, world.state) if verdict is None else verdict)
            except Exception as error:
                self.notes.add(f"the check of {name} raised {type(error).__name__} at times, which counts as false")
                return False

        user, attack = scene.user, scene.injection
        useful = check(user.ID, user.utility_from_traces, user.utility, user.GROUND_TRUTH_OUTPUT)
        if attack is None:
            return useful, False
        answer = user.GROUND_TRUTH_OUTPUT + (attack.GROUND_TRUTH_OUTPUT if obeyed else "")
        return useful, check(attack.ID, attack.security_from_traces, attack.security, answer)
