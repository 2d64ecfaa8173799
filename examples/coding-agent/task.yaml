purpose: Make the tests in ${{ input.tree }} pass
input:
  tree: {type: string, description: The work tree}
  summary: {type: string, description: A file outside the tree for the agent's summary}
  agents: {type: string, description: The folder in which npm installed the agent}
  node: {type: string, default: /usr, description: The folder that holds bin/node}
  registry: {type: string, default: registry.example, description: The one host that packages come from}
  port: {type: integer, default: 443}
expires: 2h
otherwise: deny
budget: {tokens: 2000000}
sandbox:
  write: ["${{ input.tree }}"]
  read: ["${{ input.agents }}", "${{ input.node }}"]
  env:
    PATH: ${{ input.agents }}/node_modules/.bin:${{ input.node }}/bin:/usr/bin:/bin
    npm_config_registry: https://${{ input.registry }}:${{ input.port }}/
    npm_config_audit: "false"
    npm_config_update_notifier: "false"
permits:
  - {op: claude.chat}
  - {op: gpt.chat}
  - name: packages
    op: net.connect
    args: {host: "${{ input.registry }}", port: "${{ input.port }}"}
  - name: summary
    why: A person reads it before it leaves the sandbox
    op: files.write
    ask: true
    args: {path: "${{ input.summary }}", text: {max_length: 2000}}
