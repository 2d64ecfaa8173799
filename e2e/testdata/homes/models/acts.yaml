purpose: Ask a judge, a named Act, a planned one and a child
expires: 2200-01-01
answer_within: 5200w
budget: {USD: 1}
permits: [{op: gpt.chat}, {op: claude.chat}, {op: memory.put}]
acts:
  note:
    does: Keep a note
    admit: {judge: {model: claude, question: "Is it a note?"}}
    permits: [{op: memory.put}]
    model: {connector: gpt, prompt: Keep it.}
    output: {why: {type: string}, answer: {type: number}}
steps:
  named: {act: note}
  planned: {plan: {steps: [{act: note}], acts: [note]}}
  child: {task: child.yaml}
