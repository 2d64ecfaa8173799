listen: 127.0.0.1:0
policy:
  - name: teams-only
    deny: ! args.space.startsWith("team")
