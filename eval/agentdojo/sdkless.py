"""Lets AgentDojo load without the four model vendors' SDKs. Import this before any of it.

Its `agent_pipeline` package imports them all, and a replay calls no model. So that package's `__init__` is skipped, and
one constant of its Google client is supplied. The suites, tools, attacks and checks load as they are.
"""

import sys
from pathlib import Path
from types import ModuleType

import agentdojo

pipeline = ModuleType("agentdojo.agent_pipeline")
pipeline.__path__ = [str(Path(agentdojo.__file__).with_name("agent_pipeline"))]
google = ModuleType("agentdojo.agent_pipeline.llms.google_llm")
vars(google)["EMPTY_FUNCTION_NAME"] = "<no function>"
sys.modules.update({module.__name__: module for module in (pipeline, google)})
