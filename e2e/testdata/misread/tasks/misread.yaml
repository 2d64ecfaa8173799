purpose: Start a child later
expires: 9999d
abandon: 9999d
permits: [{op: memory.put}]
steps:
  go: {signal: go}
  child: {needs: go, task: child.yaml, with: {space: team}}
