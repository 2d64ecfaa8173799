// Package gate is the one path to the outside world. It takes each call through four steps:
//
//  1. Check the arguments, and fix them (submit.go).
//  2. Decide, and record the decision (attempt.go). An allowed call's record is its intent, which charges it.
//  3. Send the call, once the intent is on disk (flight.go).
//  4. Record the outcome or, if none is known, the doubt (land.go, doubt.go).
//
// Only one other thing calls a connector: [Gate.TryToken] decides and sends a read, to learn whether a revoked
// token still works. That read is no call of a run, and has none of the states below.
// A change to a sandbox's real folder needs no connector, and is never held or deferred (folders.go).
//
// Start at [Gate.Call], which waits for the outcome, or at [Gate.Submit], which works in its caller's transaction.
//
// # A call's states
//
// The states are those of [tree.Effect], in capitals. Each change of state is an entry in the ledger.
//
//	                  Submit
//	                    |
//	                  check ---> INVALID   bad arguments, or no such operation
//	                    |   `--> FAILED    its connector cannot be listed
//	Approved,           v
//	Renewed,  ,-----> decide <---------------------------.
//	Resumed   |        | | `--- deny ---> DENIED         |
//	          |   ask, | |                               | Resent,
//	          | or wait| | allow                         | Retried
//	          |        | v                               |
//	       WAITING <---' IN_FLIGHT ---- no outcome ---> IN_DOUBT
//	        |   ^          |   |                         |
//	        |   `----------'   | an outcome              | a late answer, `verify`,
//	        |   turned away    v                         | or a person's word
//	        v            DONE or FAILED <----------------'
//	      DENIED
//
// A WAITING call is charged nothing more while it waits. It is either held, for an approval, a renewal or a login,
// or deferred, until its upstream is back or another request has its answer. A no, a lapse, a withdrawal, or the
// end of its step, its run or its permit leaves it DENIED.
//
// A call in flight is deferred if its upstream is away or turns it away, and it is known to have done nothing or is
// a safe read. So is a write that costs nothing and needed no person, if its upstream turned it down and its grant
// has room for another. That one may have happened, so it keeps its charges, and its next send is a new call.
//
// An outcome is a result, an error, or proof that the call was never sent. There is none if no answer comes by the
// deadline, the call's node is gone, or it fails in a way that proves nothing. Its on_doubt then says what follows.
//
// The words on the arrows back to "decide" are causes of [Gate.Redecide]. Its table says of each whether the call
// is charged, keeps its approvals, and has its arguments checked again. A call that is Renewed or Resumed ends as
// FAILED if its operation has gone, and as INVALID if its arguments no longer fit.
//
// Five things are not drawn:
//
//   - A call whose connector has no login is held for one, unless it is denied. It ends as FAILED if the tree may open
//     no more requests. If the login ends under a call in flight, that call fails and a new one is held in its place.
//   - A call that must wait for a lock or a rate has no state yet. Nothing is recorded, and its caller gets a [limit.Busy].
//   - A call in doubt stays IN_DOUBT while a retry waits for approval, and if to send it again is denied.
//     It stays so if its on_doubt gives up or its run ends, until a person settles it.
//     One that is a safe read is deferred while its upstream is away.
//   - An answer to a call that has been settled without it is recorded as late (late.go), and leaves the state as it is.
//   - A call of an offered Act is carried out by a child run (act.go), and ends as that does.
//
// # Around the gate
//
// Below it are [upstream], which knows the connectors, [limit], which has what runs share, [facts], which reads what
// a decision needs, and [recheck], which asks whether access still holds. Above it are gate/request, which takes
// what people say, gate/receipt and run. The gate reaches those only through [Above].
package gate
