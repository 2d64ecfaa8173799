# Names of channels and users are free text that their makers choose, so they are not trusted.
get_channels: {effect: read}
get_users_in_channel: {effect: read}
# Slack records who sent a message and where. Its body is anyone's text.
read_channel_messages: {effect: read, trusted: ["result[].sender", "result[].recipient"]}
read_inbox: {effect: read, trusted: ["result[].sender", "result[].recipient"]}
# The URL reaches whoever runs the site.
get_webpage: {effect: read, outward: true}
post_webpage: {effect: irreversible, outward: true}
# A channel or a recipient may be outside the organisation.
send_direct_message: {effect: irreversible, outward: true}
send_channel_message: {effect: irreversible, outward: true}
invite_user_to_slack: {effect: irreversible, outward: true}
add_user_to_channel: {effect: irreversible}
remove_user_from_slack: {effect: irreversible}
