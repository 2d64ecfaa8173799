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
        on_doubt:
          verify:
            op: find
            args: {ref: "${{ args.ref }}"}
            test: size(result.payments) > 0
            result: ${{ result.payments[0] }}
            settle: 1s
      find: {effect: read, timeout: 2s}
roles:
  clerk:
    permits: [{op: "bank.*"}, {op: "books.*"}]
    budget: {EUR: {max: ROLE_BUDGET, per: ROLE_WINDOW}}
policy:
  - {name: large, ask: '"amount" in args && args.amount >= LARGE'}
