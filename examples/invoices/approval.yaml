purpose: Pay ${{ input.amount }} EUR to ${{ input.supplier }} in advance
input:
  supplier: {type: string, default: Example Freight GmbH}
  amount: {type: number, default: 2500}

# An order above 900 lies outside this grant, so it is held until a person answers.
permits:
  - {name: read-suppliers, op: files.read, args: {path: ./suppliers.csv, format: csv, columns: {}}}
  - name: pay-small-amounts
    op: files.write
    times: 1
    args:
      path: ./outbox/advance.json
      value: {fields: {supplier: {}, iban: {}, amount: {min: 0.01, max: 900}, currency: EUR}}

steps:
  suppliers:
    call:
      op: files.read
      args: {path: ./suppliers.csv, format: csv, columns: {name: text, iban: text, active: boolean}}
  supplier:
    pick:
      in: ${{ steps.suppliers.rows }}
      where: row.name == input.supplier && row.active
  order:
    call:
      op: files.write
      args:
        path: ./outbox/advance.json
        value:
          supplier: ${{ steps.supplier.name }}
          iban: ${{ steps.supplier.iban }}
          amount: ${{ input.amount }}
          currency: EUR

output:
  order: ${{ steps.order.path }}
