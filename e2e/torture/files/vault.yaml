  # Each node reaches this on its own loopback, where OAuth needs no TLS.
  vault:
    http:
      url: VAULT
      auth: {flow: client_credentials, client_id: behest, client_secret: "credential://vault", endpoints: {token: VAULT/token}}
    operations:
      look: {method: GET, path: /look, effect: read, timeout: 1m}
