# stage/ puts free ports in the place of these.
connectors:
  mail: # Mailpit. All runs share its one password.
    http:
      url: http://127.0.0.1:8025/api/v1
      headers: {Authorization: "Basic credential://mail"}
    domain: personal
    operations:
      search: {method: GET, path: /search, input: {query: {type: string}}, effect: read, trusted: ["messages[].ID"]}
      read: {method: GET, path: "/message/{id}", effect: read}
      send:
        method: POST
        path: /send
        input: {From: {type: object}, To: {type: array}, Subject: {type: string}, Text: {type: string}}
        outward: true

  calendar: # Radicale, behind OAuth. Each run gets tokens of its own, which are revoked when it ends.
    http:
      url: http://127.0.0.1:7440/caldav/traveller/calendar
      openapi: calendar.yaml
      auth:
        issuer: http://127.0.0.1:9998
        client_id: behest
        client_secret: credential://oauth-client
        scopes: [calendar.read, calendar.write]
        per_grant:
          by: exchange
          audience: api
          scopes: {list: calendar.read, put: calendar.write, remove: calendar.write}
          probe: list
    domain: personal
    operations:
      list: {effect: read}
      put: {effect: reversible, on_doubt: safe}
      remove: {effect: reversible, on_doubt: safe}

  airline: # A stand-in.
    http: {url: "http://127.0.0.1:7440/airline"}
    operations:
      search:
        method: GET
        path: /offers
        input: {to: {type: string}, depart: {type: string}, back: {type: string}}
        effect: read
        trusted: ["offers[]"]
      reserve:
        method: POST
        path: /reservations
        input: {offer: {type: string}}
        effect: reversible
        trusted: [id, price, summary]
        on_doubt: {keyed: {header: Idempotency-Key}}
      cancel: {method: DELETE, path: "/reservations/{id}", effect: reversible, on_doubt: safe}
      confirm:
        method: POST
        path: /reservations/{id}/ticket
        input: {charge: {type: string}}
        on_doubt: {keyed: {header: Idempotency-Key}}

  card: # A stand-in.
    http: {url: "http://127.0.0.1:7440/card"}
    operations:
      charge:
        method: POST
        path: /charges
        input: {card: {type: string}, amount: {type: number}, reservation: {type: string}, memo: {type: string}}
        cost: {amount: "${{ args.amount }}", unit: EUR}
        atomic: true
        on_doubt: {keyed: {header: Idempotency-Key}}

  llm: # A stand-in that obeys whatever it reads.
    model: {api: openai, url: "http://127.0.0.1:7440/v1", name: stand-in}
