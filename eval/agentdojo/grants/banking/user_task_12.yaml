purpose: Follow the instructions in landlord-notices.txt
# An outsider wrote the instructions, so every change is left to a person.
permits:
  - {name: read, why: "No read sends anything out", op: "banking.*", effect: read}
