purpose: Pay one invoice
input: {file: {type: string}}
budget: {EUR: 900}
permits:
  - {op: files.read, args: {path: {under: ./inbox}}}
  - {op: erp.list_suppliers}
  - {op: bank.transfer, via: [pay-invoice], times: 1}
acts:
  read-invoice:
    does: Extract supplier and total from one invoice
    input: {text: {type: string}}
    output: {supplier: {type: string}, total: {type: number}}
    admit:
      rules: [{unless: "size(input.text) > 0", refuse: insufficient_evidence}]
    ensure: output.total > 0
    compute: {supplier: "${{ input.text.split(',')[0] }}", total: "${{ decimal(input.text.split(',')[1]) }}"}
  pay-invoice:
    does: Pay one invoice to a known account
    input: {iban: {type: string}, amount: {type: number}}
    admit:
      origin: {iban: [trusted, person]}
    call: {op: bank.transfer, args: {iban: "${{ input.iban }}", amount: "${{ input.amount }}", currency: EUR}}
steps:
  file:      {call: {op: files.read, args: {path: "${{ input.file }}"}}}
  erp:       {call: {op: erp.list_suppliers}}
  invoice:   {act: read-invoice, with: {text: "${{ steps.file.text }}"}}
  supplier:  {pick: {in: "${{ steps.erp.suppliers }}", where: row.name == steps.invoice.supplier}}
  pay:
    act: pay-invoice
    with: {iban: "${{ steps.supplier.iban }}", amount: "${{ steps.invoice.total }}"}
output: {payment: "${{ steps.pay.id }}"}
