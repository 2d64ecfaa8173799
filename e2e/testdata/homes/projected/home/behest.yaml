listen: 127.0.0.1:0
roles:
  clerk: {permits: [{op: "memory.*"}]}
notify:
  - {name: ends, webhook: "http://127.0.0.1:35887", on: [end]}
