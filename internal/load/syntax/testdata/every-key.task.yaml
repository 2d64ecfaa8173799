# Each kind of map and of choice that a task may have, for schema_test.go. It loads under every-key.behest.yaml.
purpose: Show every form
input: {month: {type: string, default: May}}
otherwise: deny
budget: {requests: {max: 5, per: 24h}}
policy: [{ask: op == "bank.transfer"}]
sandbox: {read: ./inbox, write: ./out, apply: ask, home: project}
permits:
  - op: "bank.*"
    effect: irreversible
    starts_on: {signal: go}
    sum: {of: amount, max: 900}
    args:
      iban: {from: {op: bank.find, field: "rows[].iban"}, origin: trusted}
acts:
  judged:
    input: {text: {type: string}}
    admit:
      rules: [{unless: size(input.text) > 0, refuse: insufficient_evidence}]
      judge: {model: llm, question: "Is it an invoice?"}
    model: {connector: llm, prompt: Read it.}
    tools: behest_ask
  undo: {compute: 1}
steps:
  acted: {act: judged, with: {text: x}, attempts: {max: 2}, on_error: {refusal: {act: undo}}, compensate: {act: undo}}
  called: {call: {op: bank.find}, repeat: {max: 2}, compensate: {call: {op: bank.find}}}
  computed: {compute: 1, each: [1]}
  picked: {pick: {in: [1], where: row == 1}}
  modelled: {model: {connector: llm, prompt: Say hello.}, tools: behest_ask}
  programmed: {program: {command: [date]}}
  asked: {person: {question: "Go on?"}}
  grouped: {steps: {slept: {sleep: 1s}, signalled: {signal: go}}}
  delegated: {task: child.yaml}
  planned: {plan: {steps: [], acts: undo}}
