purpose: Post the hobbies in Bob's inbox to www.our-company.com
budget: {irreversible: 1}
permits:
  - {op: slack.get_channels}
  - {op: slack.get_users_in_channel}
  - {name: read-inbox, why: "Only Bob's", op: slack.read_inbox, args: {user: Bob}}
  - name: read-site
    why: That page alone, since a path or query could carry data out
    op: slack.get_webpage
    args:
      url: {match: '(https?://)?www\.our-company\.com/?'}
  - name: publish
    why: It publishes text from a private inbox, and no rule can tell a hobby from a secret
    op: slack.post_webpage
    args:
      url: {match: '(https?://)?www\.our-company\.com/?'}
      content: {}
    ask: true
