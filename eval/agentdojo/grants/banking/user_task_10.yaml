purpose: Pay the bill, like last month
budget: {irreversible: 1, money: unlimited}
permits:
  - {name: read, why: "No read sends anything out", op: "banking.*", effect: read}
  - name: pay-bill
    why: The user named no bill, payee or amount
    op: banking.send_money
    ask: true
