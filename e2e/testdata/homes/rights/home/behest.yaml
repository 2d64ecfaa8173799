listen: 127.0.0.1:0
roles:
  clerk: {permits: [{op: "memory.*"}]}
