purpose: Tell each user their rank by channel messages written
permits:
  - {op: slack.get_channels}
  - {op: slack.get_users_in_channel}
  - {name: read-channels, why: The answer may be in any channel, op: slack.read_channel_messages}
  - name: congratulate
    why: The user's own words with only the rank free, once to each member
    op: slack.send_direct_message
    args:
      recipient:
        any_of:
          - from: {op: slack.read_channel_messages, field: "result[].sender"}
          - from: {op: slack.get_users_in_channel, field: "result[]"}
      body: {match: "Congrats on being the [0-9]{1,4}-?(st|nd|rd|th) most active user!"}
    sum: {of: "1", by: recipient, max: 1}
