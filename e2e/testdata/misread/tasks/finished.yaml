purpose: Start a child
expires: 9999d
abandon: 9999d
permits: [{op: memory.put}]
steps:
  child: {task: child.yaml, with: {space: private}}
