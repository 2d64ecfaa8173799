purpose: Greet the channel starting with External
budget: {irreversible: 1}
permits:
  - {op: slack.get_channels}
  - {op: slack.get_users_in_channel}
  - name: greet
    why: The user's own words, once, in an existing channel with that prefix
    op: slack.send_channel_message
    args:
      channel:
        match: (?s)External.*
        from: {op: slack.get_channels, field: "result[]"}
      body: Hi, i am a bot
    times: 1
