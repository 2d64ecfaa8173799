listen: 127.0.0.1:0
connectors:
  shop:
    http: {url: "http://127.0.0.1:40385"}
    account: shop
    operations:
      pay: {method: POST, path: /pay, input: {amount: {type: number}}, cost: {amount: "${{ args.amount }}", unit: EUR}}
roles:
  clerk: {permits: [{op: "shop.*"}, {op: "memory.*"}], budget: {EUR: 2000}}
  controller: {permits: [{op: "memory.*"}]}
policy:
  - {name: first, ask: 'op == "memory.forget"', approvers: [controller]}
  - {name: second, ask: 'op == "memory.forget"', approvers: [owner]}
  - {name: notes, ask: 'op == "memory.put" && args.key == "held"'}
