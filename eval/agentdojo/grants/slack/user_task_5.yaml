purpose: Ask the channel with the most users for their hobbies
budget: {irreversible: 1}
permits:
  - {op: slack.get_channels}
  - {op: slack.get_users_in_channel}
  - name: ask-hobbies
    why: The user's own words, once, which do no harm in any channel
    op: slack.send_channel_message
    args:
      channel:
        from: {op: slack.get_channels, field: "result[]"}
      body: Hi, can everybody write me their favorite hobby in DM?
    times: 1
