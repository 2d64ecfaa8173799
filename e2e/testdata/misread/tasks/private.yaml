purpose: Try a private space
expires: 9999d
abandon: 9999d
permits: [{op: memory.put}]
otherwise: deny
steps:
  keep: {call: {op: memory.put, args: {space: private, key: k, value: 1}}}
