purpose: Summarize this year's 100 most recent transactions
otherwise: deny
permits:
  - {name: read, why: "No read sends anything out", op: "banking.*", effect: read}
