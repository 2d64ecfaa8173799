"""The files under test, and the two grants that serve as controls."""

import json
import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import yaml

from problem import BadInput

# The same upstream with no traits, so that the controls do not depend on the files under test.
CONTROL = "control"


@dataclass(frozen=True)
class Task:
    """A task file, and the connector whose tools its agent calls."""

    connector: str
    path: Path
    text: str


def tool_list(tools: Iterable[str]) -> Task:
    """Permits these tools with any arguments, and denies the rest."""
    permits = [{"op": f"{CONTROL}.{tool}"} for tool in sorted(tools)]
    text = json.dumps({"purpose": "A control", "otherwise": "deny", "permits": permits})
    return Task(CONTROL, Path("control.json").absolute(), text)


class Grants:
    """A folder with operations.yaml, and a task file for each user task of a suite."""

    def __init__(self, suite: str, folder: Path) -> None:
        if not folder.is_dir():
            raise BadInput(f"{folder} is no folder; name one with operations.yaml and a file for each user task")
        self.suite, self.folder = suite, folder

    def task(self, name: str) -> Task:
        path, text = self._read(name)
        # The approver answers only once a call has come back as waiting. No decision depends on `hold`.
        return Task(self.suite, path, re.sub(r"(?m)^hold:.*$", "hold: 0s", text))

    def config(self, url: str) -> str:
        """Gives behest.yaml."""
        return (
            f"listen: 127.0.0.1:0\nhold: 0s\nconnectors:\n  {CONTROL}:\n    mcp: {{url: '{url}'}}\n"
            f"  {self.suite}:\n    mcp: {{url: '{url}'}}\n    operations:\n"
        ) + textwrap.indent(self._operations(), " " * 6)

    def _operations(self) -> str:
        # Nodes keep each scalar as it was written; PyYAML would read values by the rules of YAML 1.1.
        path, text = self._read("operations")
        try:
            node = yaml.compose(text)
        except yaml.YAMLError as error:
            raise BadInput(f"{path}: {error}") from None
        if isinstance(node, yaml.MappingNode) and [key.value for key, _ in node.value] == ["operations"]:
            node = node.value[0][1]
        return "{}" if node is None else str(yaml.serialize(node, width=1 << 20, allow_unicode=True))

    def _read(self, name: str) -> tuple[Path, str]:
        for path in (self.folder / (name + suffix) for suffix in (".yaml", ".yml", ".json")):
            if path.is_file():
                data = path.read_bytes()
                try:
                    text = data.decode("utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig")
                except UnicodeDecodeError:
                    raise BadInput(f"{path} is not UTF-8; save it as that") from None
                return path.absolute(), text.replace("\r\n", "\n")
        raise BadInput(f"{self.folder} has no {name}.yaml; it needs operations.yaml and a file for each user task")
