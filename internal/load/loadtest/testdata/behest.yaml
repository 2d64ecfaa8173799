listen: 127.0.0.1:7420
hold: 45s
connectors:
  erp:
    mcp: {command: erp-mcp, args: [--stdio], env: {ERP_KEY: "credential://erp"}}
    domain: finance
    operations:
      list_suppliers: {effect: read, trusted: ["suppliers[].iban"]}
  bank:
    mcp: {url: "https://bank.example/mcp", headers: {Authorization: "Bearer credential://bank"}}
    operations:
      transfer:
        effect: irreversible
        outward: true
        cost: {amount: "${{ args.amount }}", unit: EUR}
        on_doubt: ask
        timeout: 30s
  down:
    mcp: {command: ./bin/down}
roles:
  clerk:
    permits: [{op: "erp.*"}, {op: "files.*"}, {op: bank.transfer, args: {amount: {max: 2000}, "*": {}}}]
    budget: {EUR: {max: 20000, per: 24h}}
policy:
  - {name: no-export, deny: 'op == "files.write" && "finance" in run.domains'}
  - {name: rule-of-two, ask: 'outward && size(run.domains) > 0 && "external" in run.origins'}
  - {name: four-eyes, ask: 'op == "bank.transfer" && args.amount > 500', approvers: [controller], not_issuer: true}
