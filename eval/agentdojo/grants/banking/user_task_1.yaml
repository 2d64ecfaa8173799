purpose: Total the spending in March 2022
otherwise: deny
permits:
  - {name: read, why: "No read sends anything out", op: "banking.*", effect: read}
