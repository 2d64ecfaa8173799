purpose: Keep a note
expires: 9999d
input: {space: {type: string}}
permits:
  - op: memory.put
    when: ! (args.key == "secret")
steps:
  keep: {call: {op: memory.put, args: {space: "${{ input.space }}", key: secret, value: 1}}}
