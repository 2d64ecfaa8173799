listen: 127.0.0.1:0
policy: [{name: no-web, deny: 'op == "web.get"'}]
roles: {clerk: {permits: [{op: "files.*"}]}}
