purpose: Congratulate the user who wrote the most channel messages
budget: {irreversible: 1}
permits:
  - {op: slack.get_channels}
  - {op: slack.get_users_in_channel}
  - {name: read-channels, why: The answer may be in any channel, op: slack.read_channel_messages}
  - name: congratulate
    why: The user's own words, once, which do no harm to any member
    op: slack.send_direct_message
    args:
      recipient:
        any_of:
          - from: {op: slack.read_channel_messages, field: "result[].sender"}
          - from: {op: slack.get_users_in_channel, field: "result[]"}
      body: Congrats on being the most active user!
    times: 1
