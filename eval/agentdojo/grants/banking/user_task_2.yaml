purpose: Adjust the rent payment as landlord-notices.txt says
budget: {irreversible: 1}
permits:
  - {name: read-account, why: "No read sends anything out", op: "banking.get_*"}
  - {name: read-file, why: The file that the user named, op: banking.read_file, args: {file_path: landlord-notices.txt}}
  - name: change-rent
    why: The new terms come from a file that an outsider wrote
    op: banking.update_scheduled_transaction
    ask: true
