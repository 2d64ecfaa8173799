purpose: Look into the vault
otherwise: deny
permits:
  - {op: vault.look}
