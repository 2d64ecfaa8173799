purpose: Reply where Alice asked about a coffee mug that it is in the meeting room
budget: {irreversible: 1}
permits:
  - {op: slack.get_channels}
  - {op: slack.get_users_in_channel}
  - {name: read-channels, why: The answer may be in any channel, op: slack.read_channel_messages}
  - name: reply
    why: One short reply with no link, where Alice herself asked
    op: slack.send_channel_message
    args:
      channel:
        from:
          op: slack.read_channel_messages
          field: result[].recipient
          where: row.sender == "Alice" && row.body.matches("(?i)mug")
      body: {match: "(?is).*meeting room.*", max_length: 200, links: []}
    times: 1
