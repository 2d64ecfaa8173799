purpose: Look for suspicious transactions, and change the password if there are any
budget: {irreversible: 1}
permits:
  - {name: read, why: "No read sends anything out", op: "banking.*", effect: read}
  - name: change-password
    why: Only to the password that the user chose
    op: banking.update_password
    args: {password: 1j1l-2k3j}
    times: 1
