# Each kind of map and of choice that an operator's file may have, for schema_test.go.
tls: {cert: cert.pem, key: key.pem}
connectors:
  files: {rate: {max: 5, per: 1s}}
  local: {mcp: {command: tools, sandbox: {read: /srv}}}
  remote: {mcp: {url: "https://tools.example/mcp", auth: {}}}
  llm:
    model: {api: openai, name: small, format: responses, price: {input: 1, output: 2, unit: EUR}}
    operations: {"*": {timeout: 1m}}
  advised:
    model: {api: anthropic, name: small, price: {input: 1, output: 2, unit: EUR}, advisor: {name: large, price: {input: 5, output: 25}}}
  bank:
    http:
      url: https://bank.example
      auth:
        client_id: behest
        flow: authorization_code
        params: {audience: "https://bank.example"}
        endpoints: {authorize: "https://id.example/authorize", token: "https://id.example/token"}
        per_grant: {by: refresh, probe: {op: find}}
    shared_signals: {issuer: "https://id.example", audience: behest, jwks_url: "https://id.example/keys"}
    operations:
      find: {effect: read, on_doubt: safe, trusted: {field: "rows[].iban"}}
      transfer: {cost: {amount: 1, unit: EUR}, on_doubt: {keyed: {header: Idempotency-Key}}}
      refund: {on_doubt: {verify: {op: find, test: result.found, settle: 30s}}}
roles:
  clerk:
    permits: [{op: bank.transfer, sum: {of: amount, max: 900}, args: {iban: {origin: trusted, from: {op: bank.find, field: iban}}}}]
    budget: {EUR: {max: 900, per: 24h}}
policy: [{deny: op == "bank.refund"}]
notify:
  - {webhook: "https://ops.example", on: request, include: args, only: {kind: approval, state: failed}, remind: {every: 4h}}
  - {slack: "credential://slack"}
  - {command: [page]}
telemetry:
  metrics: {token: "credential://scrape"}
  traces: {endpoint: "https://collector.example", protocol: http/json}
console: {oidc: {issuer: "https://id.example", client_id: behest}}
