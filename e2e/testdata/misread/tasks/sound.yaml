purpose: Close books #2
input: {n: {default: 1}}
expires: 9999d
abandon: 9999d
permits: [{op: memory.put}]
steps:
  go: {signal: go}
  keep: {needs: go, call: {op: memory.put, args: {space: team, key: books, value: 1}}}
