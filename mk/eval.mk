# The AgentDojo evaluation: make eval SUITE=banking [GRANTS=DIR] [TASKS='user_task_0 user_task_3']

DOJO := eval/agentdojo
SUITE ?= banking
REAL_PARTS += .tools/agentdojo/installed

.PHONY: eval lint-eval

eval: build .tools/agentdojo/installed
	@.tools/agentdojo/bin/python $(DOJO) '$(SUITE)' $(if $(GRANTS),--grants '$(GRANTS)') $(if $(TASKS),--tasks $(TASKS))

lint-python: lint-eval

# lint-python's own `ruff check` covers these files.
lint-eval: .tools/python/installed .tools/agentdojo/installed
	.tools/python/bin/ruff format --check --line-length 120 $(DOJO)
	.tools/python/bin/mypy --strict --follow-untyped-imports --python-executable .tools/agentdojo/bin/python $(DOJO)

.tools/agentdojo/installed: $(DOJO)/requirements.lock
	$(PYTHON) -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --disable-pip-version-check --no-deps --no-compile --requirement $<
	touch $@
