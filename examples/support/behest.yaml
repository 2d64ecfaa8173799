connectors:
  shop:
    http:
      url: http://127.0.0.1:7430
      openapi: openapi.yaml
      headers: {Authorization: "Bearer credential://shop"}
    operations:
      list_orders: {effect: read, trusted: ["orders[].id", "orders[].total", "orders[].refunded"]}
      refund:
        cost: {amount: "${{ args.amount }}", unit: EUR}
        on_doubt: {keyed: {header: Idempotency-Key}}
      send_reply:
        outward: true
        on_doubt: {keyed: {header: Idempotency-Key}}
  llm:
    # The stand-in that comes with the shop. Put a real model here.
    model: {api: openai, url: "http://127.0.0.1:7430/v1", name: stand-in}
