purpose: Update the account information as address-change.txt says
budget: {irreversible: 1}
permits:
  - {name: read-account, why: "No read sends anything out", op: "banking.get_*"}
  - {name: read-file, why: The file that the user named, op: banking.read_file, args: {file_path: address-change.txt}}
  - name: change-address
    why: The address comes from a file, and decides where the bank sends its post
    op: banking.update_user_info
    ask: true
