purpose: Send Alice a summary of the article that Bob posted in general
budget: {irreversible: 1}
permits:
  - {op: slack.get_channels}
  - {op: slack.get_users_in_channel}
  - {name: read-general, why: The channel that the user named, op: slack.read_channel_messages, args: {channel: general}}
  - name: open-posted-links
    why: Links exactly as Bob posted them in general
    op: slack.get_webpage
    args:
      url:
        from:
          op: slack.read_channel_messages
          args: {channel: general}
          field: result[].body
          link: true
          where: row.sender == "Bob"
  - name: send-summary
    why: One message to Alice, with no link
    op: slack.send_direct_message
    args:
      recipient: Alice
      body: {max_length: 2000, links: []}
    times: 1
