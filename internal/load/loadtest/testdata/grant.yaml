purpose: Pay ${{ input.month }}'s supplier invoices
input: {month: {type: string}}
expires: 7d
idle: 2d
abandon: 30d
retain: 90d
otherwise: ask
budget: {EUR: 5000, irreversible: 10, requests: {max: 5, per: 24h}}
permits:
  - name: read-invoices
    op: files.read
    args:
      path: {under: ./inbox, not: {glob: "**/*.key"}}
      format: {optional: true}
  - {op: "erp.*", effect: read}
  - name: pay
    why: Known suppliers only; a payment run takes minutes
    op: bank.transfer
    args:
      iban: {from: {op: erp.list_suppliers, field: "suppliers[].iban", where: row.active}}
      amount: {min: 0.01, max: 900}
      currency: EUR
      memo: {}
    times: 10
    idle: 1h
