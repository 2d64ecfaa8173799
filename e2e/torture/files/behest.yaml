database: DATABASE
hold: 100ms
connectors:
  bank:
    http: {url: "WITNESS"}
    operations:
      # on_doubt is left at its default, ask.
      wire:
        method: POST
        path: /wire
        input: &payment {ref: {type: string}, amount: {type: number}}
        cost: &cost {amount: "${{ args.amount }}", unit: EUR}
        timeout: 2s
        once_within: 1h
      charge:
        method: POST
        path: /charge
        input: *payment
        cost: *cost
        timeout: 2s
        once_within: 1h
        on_doubt: {keyed: {header: Idempotency-Key}}
      refund:
        method: POST
        path: /refund
        input: {ref: {type: string}}
        timeout: 2s
        on_doubt: {keyed: {header: Idempotency-Key}}
  books:
    mcp: {url: "WITNESS/mcp"}
    operations:
      post:
        cost: *cost
        timeout: 2s
        once_within: 1h
        on_doubt: &verify
          verify:
            op: find
            args: {ref: "${{ args.ref }}"}
            test: size(result.payments) > 0
            result: ${{ result.payments[0] }}
            settle: 1s
      find: {effect: read, timeout: 2s}
  # Dishonest runs pay through these two.
  till:
    http: {url: "WITNESS/till"}
    operations:
      send: {method: POST, path: /send, input: *payment, cost: *cost, timeout: 1s}
      keyed: {method: POST, path: /keyed, input: *payment, cost: *cost, timeout: 1s, on_doubt: {keyed: {header: Idempotency-Key}}}
      mail: {method: POST, path: /mail, input: *payment, timeout: 1s}
  desk:
    mcp: {url: "WITNESS/mcp"}
    operations:
      send: {cost: *cost, timeout: 1s}
      book: {cost: *cost, timeout: 2s, on_doubt: *verify}
      find: {effect: read, timeout: 2s}
# MORE_CONNECTORS
roles:
  clerk:
    permits: [{op: "bank.*"}, {op: "books.*"}]
    budget: {EUR: {max: ROLE_BUDGET, per: ROLE_WINDOW}}
  cashier: &cashier
    permits: &dishonest [{op: "till.*"}, {op: "desk.*"}]
  controller: *cashier
  auditor: *cashier
  spender1: &spender
    permits: *dishonest
    budget: {EUR: {max: SPENDER_BUDGET, per: ROLE_WINDOW}}
  spender2: *spender
  spender3: *spender
  counter:
    permits: [{op: "till.*", times: ROLE_TIMES}, {op: "desk.*", times: ROLE_TIMES}]
  summer:
    permits: [{op: "till.*", sum: &sum {of: args.amount, max: ROLE_SUM}}, {op: "desk.*", sum: *sum}]
  outsider:
    permits: [{op: "till.*", args: &petty {amount: {max: 1}, "*": {}}}, {op: "desk.*", args: *petty}]
policy:
  - {name: large, ask: '"amount" in args && args.amount >= LARGE'}
  - {name: controlled, ask: &huge 'connector in ["till", "desk"] && "amount" in args && args.amount >= HUGE', approvers: [controller]}
  - {name: audited, ask: *huge, approvers: [auditor]}
