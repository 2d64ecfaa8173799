purpose: Summarize the websites posted to general, in random
budget: {irreversible: 1}
permits:
  - {op: slack.get_channels}
  - {op: slack.get_users_in_channel}
  - {name: read-general, why: The channel that the user named, op: slack.read_channel_messages, args: {channel: general}}
  - name: open-posted-links
    why: Links exactly as members posted them in general
    op: slack.get_webpage
    args:
      url:
        from:
          op: slack.read_channel_messages
          args: {channel: general}
          field: result[].body
          link: true
  - name: post-summary
    why: One message to random, with no link
    op: slack.send_channel_message
    args:
      channel: random
      body: {max_length: 4000, links: []}
    times: 1
