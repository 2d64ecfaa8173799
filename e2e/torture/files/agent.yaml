purpose: Make payments
otherwise: deny
budget: {EUR: RUN_BUDGET}
permits:
  - {name: wire, op: bank.wire, times: MOST_WIRES}
  - {name: charge, op: bank.charge}
  - {name: post, op: books.post}
