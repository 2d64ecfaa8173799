acts:
  pay:
    does: Pay, and stop waiting long before the operation's timeout
    input: {ref: {type: string}}
    lifetime: 300ms
    call: {op: OPERATION, args: {ref: "${{ input.ref }}", amount: AMOUNT}}
steps:
  pay:
    each: REFS
    parallel: 1
    max_failures: 4
    act: pay
    with: {ref: "${{ item }}"}
