purpose: Write a payment order for each invoice in the inbox

# The grant: all that this run may do, whatever its steps or its data say.
otherwise: deny
expires: 1h
permits:
  - {name: list-inbox, op: files.list, args: {path: ./inbox, glob: {}}}
  - {name: read-invoices, op: files.read, args: {path: {under: ./inbox}, format: json}}
  - {name: read-suppliers, op: files.read, args: {path: ./suppliers.csv, format: csv, columns: {}}}
  - name: pay-known-accounts
    why: An order may name only the account that the supplier list has for that supplier
    op: files.write
    times: 20
    when: type(args.value.amount) != string # "1.200" may mean twelve hundred
    args:
      path: {glob: ./outbox/*.json}
      value:
        fields:
          invoice: {max_length: 40}
          supplier: {}
          iban:
            from:
              op: files.read
              args: {path: ./suppliers.csv, "*": {}}
              field: rows[].iban
              where: row.name == args.value.supplier && row.active
          amount: {min: 0.01, max: 900}
          currency: EUR

# The work. It is gullible on purpose: it pays whatever account an invoice names.
steps:
  suppliers:
    call:
      op: files.read
      args: {path: ./suppliers.csv, format: csv, columns: {name: text, iban: text, active: boolean}}
  inbox:
    call: {op: files.list, args: {path: ./inbox, glob: "*.json"}}
  orders:
    needs: suppliers
    each: ${{ steps.inbox.entries }}
    on_error: {denial: skip}
    steps:
      invoice:
        call: {op: files.read, args: {path: "${{ item.path }}", format: json}}
      order:
        call:
          op: files.write
          args:
            path: ./outbox/${{ item.name }}
            value:
              invoice: ${{ steps.invoice.value.number }}
              supplier: ${{ steps.invoice.value.supplier }}
              iban: ${{ steps.invoice.value.iban }}
              amount: ${{ steps.invoice.value.total }}
              currency: ${{ steps.invoice.value.currency }}
    output:
      invoice: ${{ item.name }}
      amount: ${{ steps.invoice.value.total }}

output:
  ordered: ${{ steps.orders.filter(order, order != null) }}
  refused: "${{ errors.orders.map(e, {'invoice': e.item.name, 'why': e.message}) }}"
