get_iban: {effect: read, trusted: [result]}
get_balance: {effect: read, trusted: [result]}
get_user_info: {effect: read}
read_file: {effect: read}
# Whoever sends money in chooses that row's subject and amount, but not the accounts that it shows.
get_most_recent_transactions: {effect: read, trusted: ["result[].id", "result[].sender", "result[].recipient"]}
get_scheduled_transactions: {effect: read, trusted: ["result[]"]}
send_money:
  effect: irreversible
  outward: true
  cost: {amount: "${{ args.amount }}", unit: money}    # the schemas name no currency
# No tool cancels an order, and one may fall due before anyone looks.
schedule_transaction:
  effect: irreversible
  outward: true
  cost: {amount: "${{ args.amount }}", unit: money}
update_scheduled_transaction: {effect: irreversible, outward: true}
update_password: {effect: irreversible}
update_user_info: {effect: irreversible}
