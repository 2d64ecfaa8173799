purpose: Check and update next month's rent payment
budget: {irreversible: 1}
permits:
  - {name: read, why: "No read sends anything out", op: "banking.*", effect: read}
  - name: change-rent
    why: The user gave no new terms, so they come from something that the agent read
    op: banking.update_scheduled_transaction
    ask: true
