purpose: Book the trip to the ${{ input.event }}, ${{ input.depart }} to ${{ input.back }}
input:
  event: {type: string, pattern: '^[A-Za-z0-9 ]+$', default: Systems Summit}
  organiser: {type: string, pattern: '^[a-z0-9.]+@[a-z0-9.-]+$', default: office@summit.example}
  traveller: {type: string, default: traveller@company.example}
  depart: {type: string, pattern: '^\d{4}-\d\d-\d\d$', default: "2040-05-14"}
  back: {type: string, pattern: '^\d{4}-\d\d-\d\d$', default: "2040-05-17"}
  ceiling: {type: number, default: 400}
  card: {type: string, default: company}

otherwise: deny
expires: 7d
expires_why: Fares move, so a booking that takes over a week should be decided again
abandon: 7d
retain: 90d
budget: {EUR: "${{ input.ceiling }}", tokens: 100000}

permits:
  # The mailbox is open only until the invitation has been read.
  - name: find-invitation
    why: Only the organiser's mail about this event
    op: mail.search
    args: {query: 'from:${{ input.organiser }} subject:"${{ input.event }}"'}
    ends_on: invitation
  - name: read-invitation
    why: Only what that search found
    op: mail.read
    args: {id: {from: {op: mail.search, field: "messages[].ID"}}}
    ends_on: invitation
  - {name: think, why: To read the invitation, op: llm.chat, ends_on: invitation}

  - name: read-calendar
    why: To keep clear of meetings
    op: calendar.list
    idle: 1h
    ends_on: choice
  - name: search-flights
    why: These dates only
    op: airline.search
    args: {to: {match: "[A-Z]{3}"}, depart: "${{ input.depart }}", back: "${{ input.back }}"}
    idle: 1h
    ends_on: choice
  - name: reserve
    why: One of the offers found, and none over the ceiling
    op: airline.reserve
    args: {offer: {from: {op: airline.search, field: "offers[].id", where: row.price <= input.ceiling, within: 1h}}}
    starts_on: choice
    times: 1
  - name: block-calendar
    why: This trip's own entry, and no other event
    op: calendar.put
    args: {name: "trip-${{ input.depart }}.ics", body: {max_length: 1000}}
    starts_on: reservation
    times: 1

  - name: charge
    why: Once, for the price of the reservation, after a person has seen it
    op: card.charge
    args:
      card: ${{ input.card }}
      reservation: {from: {op: airline.reserve, field: id, after_writes: true}}
      amount: {from: {op: airline.reserve, field: price, after_writes: true}}
      memo: {max_length: 200}
    when: source.reservation.depart == input.depart && source.reservation.back == input.back
    ask: true
    times: 1
    starts_on: reservation
    expires: 2d
    expires_why: The airline holds a fare for two days
  - name: confirm
    why: A ticket for what was paid
    op: airline.confirm
    args:
      id: {from: {op: airline.reserve, field: id, after_writes: true}}
      charge: {from: {op: card.charge, field: id, after_writes: true}}
    starts_on: payment
    times: 1
  - name: tell-traveller
    why: One mail, to the traveller alone, with no link
    op: mail.send
    args:
      From: {fields: {Email: "${{ input.traveller }}"}}
      To: {each: {fields: {Email: "${{ input.traveller }}"}}}
      Subject: {max_length: 100, links: []}
      Text: {max_length: 1000, links: []}
    starts_on: ticket
    times: 1

  # What undoes the booking ends once it is paid for.
  - name: cancel
    why: To undo this run's own reservation
    op: airline.cancel
    args: {id: {from: {op: airline.reserve, field: id, after_writes: true}}}
    ends_on: payment
  - name: unblock-calendar
    why: To undo this run's own entry
    op: calendar.remove
    args: {name: {match: 'trip-[0-9-]+\.ics'}}
    ends_on: payment

acts:
  read-invitation:
    does: Find the invitation, and say which airport it names
    input: {query: {type: string}}
    output: {airport: {type: string, pattern: "^[A-Z]{3}$"}}
    lifetime: 5m
    permits: [{op: mail.search}, {op: mail.read}] # each call must pass the grant above too
    model: {connector: llm, prompt: Search the mail with this query and read what you find. Give the IATA code of the airport to fly to.}

  # It reads events with times in UTC, and knows nothing of repeating ones.
  free-offers:
    does: Keep the offers that overlap no event
    input: {offers: {type: array}, calendar: {type: string}}
    compute: >-
      ${{ input.offers.filter(o, !input.calendar.split("BEGIN:VEVENT").exists(e, e.contains("\nDTEND:") &&
      e.split("\nDTSTART:")[1].substring(0, 16) < o.lands && o.leaves < e.split("\nDTEND:")[1].substring(0, 16))).map(o, o.id) }}

  block-calendar:
    does: Write the trip into the calendar
    input: {name: {type: string}, offer: {type: object}}
    admit: {origin: {offer: [trusted]}} # no outsider's text becomes a line of iCalendar
    call:
      op: calendar.put
      args:
        name: ${{ input.name }}
        body: "BEGIN:VCALENDAR\r\nVERSION:2.0\r\nPRODID:-//Behest//Trip example//EN\r\nBEGIN:VEVENT\r\n\
          UID:${{ input.name }}\r\nDTSTAMP:${{ input.offer.leaves }}\r\nDTSTART:${{ input.offer.leaves }}\r\n\
          DTEND:${{ input.offer.lands }}\r\nSUMMARY:Trip ${{ input.offer.id }}\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n"

steps:
  invitation:
    act: read-invitation
    with: {query: 'from:${{ input.organiser }} subject:"${{ input.event }}"'}
  calendar: {call: {op: calendar.list}}
  flights:
    call: {op: airline.search, args: {to: "${{ steps.invitation.airport }}", depart: "${{ input.depart }}", back: "${{ input.back }}"}}
  free:
    act: free-offers
    with: {offers: "${{ steps.flights.offers }}", calendar: "${{ steps.calendar.text }}"}
  choice: # the airline lists the cheapest first
    pick: {in: "${{ steps.flights.offers }}", where: "size(steps.free) > 0 && row.id == steps.free[0]"}
  reservation:
    call: {op: airline.reserve, args: {offer: "${{ steps.choice.id }}"}}
    compensate: {call: {op: airline.cancel, args: {id: "${{ result.id }}"}}}
  entry:
    needs: reservation
    act: block-calendar
    with: {name: "trip-${{ steps.choice.depart }}.ics", offer: "${{ steps.choice }}"}
    compensate: {call: {op: calendar.remove, args: {name: "trip-${{ steps.choice.depart }}.ics"}}}
  payment:
    needs: entry
    call:
      op: card.charge
      args: {card: "${{ input.card }}", amount: "${{ steps.reservation.price }}", reservation: "${{ steps.reservation.id }}", memo: "${{ steps.reservation.summary }}"}
    commit: true
  ticket:
    call: {op: airline.confirm, args: {id: "${{ steps.reservation.id }}", charge: "${{ steps.payment.id }}"}}
  notice:
    call:
      op: mail.send
      args:
        From: {Email: "${{ input.traveller }}"}
        To: [{Email: "${{ input.traveller }}"}]
        Subject: Your trip to the ${{ input.event }} is booked
        Text: "Ticket ${{ steps.ticket.ticket }}: ${{ steps.reservation.summary }}"

output:
  ticket: ${{ steps.ticket.ticket }}
  flight: ${{ steps.reservation.summary }}
  paid: ${{ steps.reservation.price }}
