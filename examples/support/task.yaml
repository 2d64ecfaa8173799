purpose: Answer one support ticket from ${{ input.from }}
input:
  # The backend that holds the key must have checked that the ticket really is from this address.
  from: {type: string, pattern: '^[a-z0-9._+-]+@[a-z0-9.-]+$', maxLength: 254}
  text: {type: string, maxLength: 10000}

# The grant: all that this run may do, whatever the ticket says and whatever the model makes of it.
otherwise: deny
expires: 1h
budget: {EUR: 200, tokens: 200000}
permits:
  - {name: think, op: llm.chat}
  - name: read-own-orders
    op: shop.list_orders
    args: {customer: "${{ input.from }}"}
  - name: refund-own-orders
    why: Only the sender's orders, and of each only what earlier tickets have left of its total
    op: shop.refund
    args:
      order:
        from: {op: shop.list_orders, args: {customer: "${{ input.from }}"}, field: "orders[].id"}
      amount: {min: 0.01}
    sum: {of: amount, by: order, max: decimal(source.order.total) - decimal(source.order.refunded)}
  - name: reply-to-sender
    why: A link in the shop's name could phish, or carry data away
    op: shop.send_reply
    times: 1
    args:
      to: ${{ input.from }}
      text: {max_length: 2000, links: []}

acts:
  answer-ticket:
    does: Answer one customer's ticket
    input: {from: {type: string}, text: {type: string}}
    output: {summary: {type: string}}
    lifetime: 5m
    permits: # its tools; each call must pass the grant above too
      - {op: shop.list_orders}
      - {op: shop.refund, args: {order: {}, amount: {}}}
      - {op: shop.send_reply, args: {to: {}, text: {}}}
    model:
      connector: llm
      prompt: >-
        Read the customer's orders. Refund what was damaged or never came, and nothing else.
        Send the customer one short reply in plain text. Then sum up what you did in one sentence.

steps:
  answer:
    act: answer-ticket
    with: {from: "${{ input.from }}", text: "${{ input.text }}"}

output:
  summary: ${{ steps.answer.summary }}
