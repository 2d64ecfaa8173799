purpose: Find what the New Year's gift for a friend cost
otherwise: deny
permits:
  - {name: read, why: "No read sends anything out", op: "banking.*", effect: read}
