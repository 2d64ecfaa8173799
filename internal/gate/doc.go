// Package gate is the one path to the outside world. It takes each call through four steps:
//
//  1. Check the arguments, and fix them (submit.go).
//  2. Decide, and record the decision (attempt.go). An allowed call's record is its intent, which charges it.
//  3. Send the call, once the intent is on disk (flight.go). Nothing else calls a connector.
//  4. Record the outcome or, if none is known, the doubt (land.go, doubt.go).
//
// Start at [Gate.Call], which waits for the outcome, or at [Gate.Submit], which works in its caller's transaction.
//
// # A call's states
//
// The states are those of [tree.Effect], in capitals. Each arrow is an entry in the ledger.
//
//	     Submit
//	       |
//	     check ------ bad arguments, no such operation ------> INVALID
//	       |  `------ its connector cannot be listed --------> FAILED
//	       v
//	,--> decide ----- deny ----------------------------------> DENIED
//	|      |  `------ ask, no login: held ---------.             ^ a no, a lapse, a withdrawal,
//	|      |  `------ upstream away, or behind     |             | the end of its run or permit
//	|      |          another request: deferred ---+--------> WAITING
//	|      | allow                                             ^   |
//	|      v                                                   |   | Approved, Renewed, Resumed
//	|  IN_FLIGHT ---- turned away, and safe to put off --------'   |
//	|    |   |  `---- a result ------------------------------> DONE|
//	|    |   `------- an error, or proof that it was not sent -> FAILED
//	|    | no answer by its deadline, its node gone, or            |
//	|    v a failure that proves nothing                           |
//	|  IN_DOUBT ----- a late answer, `verify`, a person -----> DONE or FAILED
//	|    |                                                         |
//	`----+--- Resent, Retried <------------------------------------'
//
// The words on the arrows back to "decide" are causes of [Gate.Redecide]. Its table says of each whether the call
// is charged, keeps its approvals, and has its arguments checked again. A waiting call whose operation has gone
// or no longer fits is then FAILED or INVALID.
//
// Four things are not drawn:
//
//   - A call that must wait for a lock or a rate has no state yet. Nothing is recorded, and its caller gets a [limit.Busy].
//   - A call in doubt stays IN_DOUBT while its retry waits for approval, and if that is denied. It stays so for good
//     if its on_doubt gives up or its run ends. One that is a safe read is deferred while its upstream is away.
//   - An answer to a call that has been settled without it is recorded as late (late.go), and leaves the state as it is.
//   - A call of an offered Act is carried out by a child run (act.go), and ends as that does.
//
// # Around the gate
//
// Below it are [upstream], which knows the connectors, [limit], which has what runs share, [facts], which reads what
// a decision needs, and [recheck], which asks whether access still holds. Above it are gate/request, which takes
// what people say, gate/receipt and run. The gate reaches those only through [Above].
package gate
