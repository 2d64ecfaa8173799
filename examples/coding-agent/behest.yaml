# Give each the name of a model that your key can use.
connectors:
  claude:
    model: {api: anthropic, name: MODEL, key: "credential://anthropic"}
  gpt:
    model: {api: openai, name: MODEL, key: "credential://openai"}
