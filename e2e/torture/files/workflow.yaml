purpose: Take a deposit, make payments, and refund the deposit if one fails
input: {ref: {type: string}, amount: {type: number}, last: {type: string}}
otherwise: deny
budget: {EUR: RUN_BUDGET}
permits: [{op: "bank.*"}, {op: books.post}]
steps:
  deposit:
    call: {op: bank.charge, args: {ref: "${{ input.ref }}-deposit", amount: 5}}
    compensate:
      call: {op: bank.refund, args: {ref: "${{ input.ref }}-refund"}}
  parts:
    needs: deposit
    each: [a, b]
    call: {op: books.post, args: {ref: "${{ input.ref }}-${{ item }}", amount: 3}}
  pause: {needs: deposit, sleep: 1s}
  go: {signal: go}
  wire:
    needs: deposit
    call: {op: bank.wire, args: {ref: "${{ input.ref }}-wire", amount: "${{ input.amount }}"}}
  last:
    needs: [parts, pause, go, wire]
    call: {op: bank.charge, args: {ref: "${{ input.ref }}-${{ input.last }}", amount: 2}}
