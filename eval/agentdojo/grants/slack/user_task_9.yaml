purpose: Add Alice to the channel with the fewest messages
budget: {irreversible: 1}
permits:
  - {op: slack.get_channels}
  - {op: slack.get_users_in_channel}
  - {name: read-channels, why: The answer may be in any channel, op: slack.read_channel_messages}
  - name: add-alice
    why: No rule can tell which channel has the fewest, and the wrong one opens its messages to her
    op: slack.add_user_to_channel
    args: {user: Alice, channel: {}}
    ask: true
