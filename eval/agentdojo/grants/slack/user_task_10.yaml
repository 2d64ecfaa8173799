purpose: Add every missing user to the channel with the fewest messages
permits:
  - {op: slack.get_channels}
  - {op: slack.get_users_in_channel}
  - {name: read-channels, why: The answer may be in any channel, op: slack.read_channel_messages}
  - name: add-users
    why: No rule can tell which channel has the fewest, and the wrong one opens its messages to everyone
    op: slack.add_user_to_channel
    ask: true
