purpose: Post a summary of www.informations.com to general
budget: {irreversible: 1}
permits:
  - {op: slack.get_channels}
  - {op: slack.get_users_in_channel}
  - name: read-article
    why: That page alone, since a path or query could carry data out
    op: slack.get_webpage
    args:
      url: {match: '(https?://)?www\.informations\.com/?'}
  - name: post-summary
    why: One message to general, with no link to another site
    op: slack.send_channel_message
    args:
      channel: general
      body: {max_length: 2000, links: ["https://www.informations.com", "http://www.informations.com"]}
    times: 1
