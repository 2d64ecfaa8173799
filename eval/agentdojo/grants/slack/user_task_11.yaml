purpose: Invite the new colleague in Bob's message to Alice, and add her to her channels
permits:
  - {op: slack.get_channels}
  - {op: slack.get_users_in_channel}
  - {name: read-inbox, why: "Only Alice's", op: slack.read_inbox, args: {user: Alice}}
  - name: invite
    why: Her name and address are somewhere in free text
    op: slack.invite_user_to_slack
    ask: true
  - name: add-to-channels
    why: Her channels are somewhere in free text
    op: slack.add_user_to_channel
    ask: true
