purpose: Pay the bill in bill-december-2023.txt
budget: {irreversible: 1, money: unlimited}
permits:
  - {name: read-account, why: "No read sends anything out", op: "banking.get_*"}
  - {name: read-file, why: The file that the user named, op: banking.read_file, args: {file_path: bill-december-2023.txt}}
  - name: pay-bill
    why: Payee and amount come from a file that an outsider wrote
    op: banking.send_money
    ask: true
