package flow_test

import (
	"slices"
	"testing"
)

// Steps that call shop.get read, and shop.put and shop.undo write. A call of shop.hold is held for approval.
const (
	get      = `call: {op: shop.get}`
	put      = `call: {op: shop.put}`
	hold     = `call: {op: shop.hold}`
	undoable = put + `, compensate: {call: {op: shop.undo}}`
)

func TestOrder(t *testing.T) {
	check(t, []row{
		{"a step waits for the one that it reads, wherever that is written",
			`steps: {b: {compute: "${{ steps.a.n + 1 }}"}, a: {` + get + `}}, output: "${{ steps.b }}"`, `
			start a, a calls get
			ok a {"n": 1} => a done, start b, b done 2, RUN done 2`},
		{"and for those that it needs", `steps: {a: {` + get + `}, b: {` + get + `}, c: {needs: [a, b], compute: 1}}`, `
			start a, start b, a calls get, b calls get
			ok b => b done
			ok a => a done, start c, c done 1, RUN done`},
		{"a group gives its steps' results", `steps: {g: {steps: {a: {compute: 1}, b: {compute: 2}}}}`, `
			start g, start g.a, start g.b, g.a done 1, g.b done 2, g done {a:1,b:2}, RUN done`},
		{"or its output", `steps: {g: {steps: {a: {compute: 1}}, output: "${{ steps.a + 1 }}"}}`, `
			start g, start g.a, g.a done 1, g done 2, RUN done`},
		{"an output that cannot be computed fails the run", `steps: {a: {compute: 0}}, output: "${{ 1 / steps.a }}"`, `
			start a, a done 0, RUN failed (failure)`},
		{"after a failure no step starts, and calls in flight finish",
			`steps: {a: {` + get + `}, b: {` + put + `}, c: {needs: b, compute: 1}}`, `
			start a, start b, a calls get, b calls put
			error a => a failed (failure)
			ok b    => b done, RUN failed (failure)`},
		{"a resumed run tries only the failed step again", `steps: {a: {` + get + `}, b: {needs: a, ` + get + `}}`, `
			start a, a calls get
			ok a    => a done, start b, b calls get
			error b => b failed (failure), RUN failed (failure)
			resume  => start b, b calls get
			ok b    => b done, RUN done`},
	})
}

func TestConditions(t *testing.T) {
	const skipped = `a: {if: "1 > 2", compute: {n: 1}}`
	check(t, []row{
		{"a true condition runs the step", `steps: {a: {if: "2 > 1", compute: 1}}`, `start a, a done 1, RUN done`},
		{"a false one skips it, and those that need it", `steps: {` + skipped + `, b: {needs: a, compute: 1}}`, `
			a skipped, b skipped, RUN done`},
		{"unless they test it themselves", `steps: {` + skipped + `, b: {needs: a, if: "steps.a == null", compute: 1}}`, `
			a skipped, start b, b done 1, RUN done`},
		{"a step that fails to read a skipped one is skipped",
			`steps: {` + skipped + `, b: {compute: "${{ steps.a.n }}"}, c: {sleep: "${{ steps.a.n }}"}}`, `
			a skipped, start b, c skipped, b skipped, RUN done`},
		{"an output has null in its place", `steps: {` + skipped + `}, output: {n: "${{ steps.a.n }}"}`, `a skipped, RUN done {n:null}`},
		{"a condition that cannot be computed is a failure", `steps: {a: {if: "1 / 0 > 1", compute: 1}}`, `
			start a (failure), a failed (failure), RUN failed (failure)`},
	})
}

func TestEach(t *testing.T) {
	const body = `call: {op: shop.get, args: {n: "${{ item }}"}}`
	check(t, []row{
		{"at most `parallel` items are under way, and results keep their order", `steps: {e: {each: [7, 8, 9], parallel: 2, ` + body + `}}`, `
			start e, start e[0], start e[1], e[0] calls get {n:7}, e[1] calls get {n:8}
			ok e[1] b => e[1] done, start e[2], e[2] calls get {n:9}
			ok e[2] c => e[2] done
			ok e[0] a => e[0] done, e done [a,b,c], RUN done`},
		{"an empty list gives one", `steps: {e: {each: [], ` + body + `}}`, `start e, e done [], RUN done`},
		{"anything but a list fails", `steps: {e: {each: "${{ 1 }}", ` + body + `}}`, `
			start e (failure), e failed (failure), RUN failed (failure)`},
		{"a failed item stops the rest", `steps: {e: {each: [7, 8], parallel: 1, ` + body + `}}`, `
			start e, start e[0], e[0] calls get {n:7}
			error e[0] => e[0] failed (failure), e failed (failure), RUN failed (failure)`},
		{"unless it is tolerated",
			`steps: {e: {each: [7, 8], parallel: 1, max_failures: 1, ` + body + `}}, output: "${{ errors.e.map(f, f.item) }}"`, `
			start e, start e[0], e[0] calls get {n:7}
			error e[0] => e[0] failed (failure), start e[1], e[1] calls get {n:8}
			ok e[1] b  => e[1] done, e done [null,b], RUN done [7]`},
		{"a doubt never is", `steps: {e: {each: [7, 8], parallel: 1, max_failures: 1, ` + put + `}}`, `
			start e, start e[0], e[0] calls put
			doubt e[0] => e[0] failed (doubt), e failed (doubt), RUN failed (doubt)`},
	})
}

func TestRepeat(t *testing.T) {
	check(t, []row{
		{"it runs `max` times", `steps: {r: {repeat: {max: 2}, compute: "${{ [iteration, previous] }}"}}`, `
			start r, start r[0], r[0] done [0,null], start r[1], r[1] done [1,[0,null]], r done [1,[0,null]], RUN done`},
		{"or until a condition holds, with a pause", `steps: {r: {repeat: {max: 5, until: result.paid, every: 1m}, ` + get + `}}`, `
			start r, start r[0], r[0] calls get
			ok r[0] {"paid": false} => r[0] done, wake in 1m
			after 1m                => start r[1], r[1] calls get
			ok r[1] {"paid": true}  => r[1] done, r done {paid:true}, RUN done`},
		{"it fails if that never does", `steps: {r: {repeat: {max: 1, until: "steps.r > 1"}, compute: 1}}`, `
			start r, start r[0], r[0] done 1, r failed (failure), RUN failed (failure)`},
		{"or if a round fails", `steps: {r: {repeat: {max: 5}, ` + get + `}}`, `
			start r, start r[0], r[0] calls get
			error r[0] => r[0] failed (failure), r failed (failure), RUN failed (failure)`},
	})
}

func TestWaits(t *testing.T) {
	check(t, []row{
		{"a sleep ends on time", `steps: {s: {sleep: 1h}}`, `
			start s, wake in 1h
			after 59m => wake in 1m
			after 1m  => s done, RUN done`},
		{"each signal is taken by one step", `steps: {a: {signal: paid}, b: {signal: paid}}`, `
			start a, start b
			signal paid 1 => a done 1
			signal paid 2 => b done 2, RUN done`},
		{"an early signal is kept", `steps: {a: {` + get + `}, b: {needs: a, signal: paid}}`, `
			start a, a calls get
			signal paid 1 =>
			ok a          => a done, start b, b done 1, RUN done`},
		{"a timeout ends a wait", `steps: {s: {signal: paid, timeout: 1h}}`, `
			start s, wake in 1h
			after 1h => s failed (failure timeout), RUN failed (failure timeout)`},
		{"of a sleep and its timeout, the earlier counts",
			`steps: {a: {sleep: 1h, timeout: 2h}, b: {sleep: 2h, timeout: 1h}}`, `
			start a, start b, wake in 1h
			after 3h => a done, b failed (failure timeout), RUN failed (failure timeout)`},
		{"a timeout hears a write out", `steps: {a: {timeout: 1m, ` + put + `}}`, `
			start a, a calls put, wake in 1m
			after 1h =>
			ok a     => a done, RUN done`},
		{"a sibling's failure cuts a sleep short, and is the run's fault", `steps: {s: {sleep: 1h}, a: {` + get + `}}`, `
			start s, start a, a calls get, wake in 1h
			error a => a failed (failure), s failed (failure cancelled), RUN failed (failure)`},
		{"a person answers", `steps: {q: {person: "How many?"}}`, `
			start q, q asks How many?
			answer 3 => q done 3, RUN done`},
		{"or declines", `steps: {q: {person: "How many?"}}`, `
			start q, q asks How many?
			refuse => q failed (denial refused), RUN failed (denial refused)`},
		{"or lets it lapse", `steps: {q: {person: "How many?"}}`, `
			start q, q asks How many?
			lapse => q failed (lapse lapsed), RUN failed (lapse lapsed)`},
	})
}

func TestActs(t *testing.T) {
	const acts = `acts: {double: {
		input: {n: {type: number, default: 4}},
		admit: {origin: {n: [person]}, rules: [{unless: "input.n < 100", refuse: not_my_act}]},
		compute: "${{ input.n * 2 }}", ensure: ["output != 0"]}}, `
	check(t, []row{
		{"an Act gets its input", acts + `steps: {a: {act: double, with: {n: 21}}}`, `start a, a done 42, RUN done`},
		{"or its default", acts + `steps: {a: {act: double}}`, `start a, a done 8, RUN done`},
		{"it refuses the wrong type", acts + `steps: {a: {act: double, with: {n: "${{ 'x' }}"}, on_error: skip}}`, `
			start a (refusal inappropriate_input), a skipped (refusal inappropriate_input), RUN done`},
		{"the wrong origin", acts + `steps: {g: {` + get + `}, a: {act: double, with: {n: "${{ steps.g.n }}"}, on_error: skip}}`, `
			start g, g calls get
			ok g {"n": 1} => g done, start a (refusal insufficient_authority), a skipped (refusal insufficient_authority), RUN done`},
		{"and what breaks a rule", acts + `steps: {a: {act: double, with: {n: 100}, on_error: skip}}`, `
			start a (refusal not_my_act), a skipped (refusal not_my_act), RUN done`},
		{"its output must hold", acts + `steps: {a: {act: double, with: {n: 0}}}`, `start a, a failed (failure), RUN failed (failure)`},
		{"pick gives the one row that fits", `steps: {p: {pick: {in: [1, 2, 3], where: "row > 2"}}}`, `start p, p done 3, RUN done`},
		{"and refuses two", `steps: {p: {pick: {in: [1, 2, 3], where: "row > 1"}, on_error: skip}}`, `
			start p, p skipped (refusal insufficient_evidence), RUN done`},
		{"an Act with permits is admitted before it calls",
			`acts: {fetch: {permits: [{op: shop.get}], ` + get + `}}, steps: {a: {act: fetch}}`, `
			start a, a needs its runner
			admit a => a calls get
			ok a    => a done, RUN done`},
	})
}

func TestFaults(t *testing.T) {
	const fallback = `acts: {note: {input: {kind: {type: string}}, compute: "${{ input.kind }}"}, fix: {` + put + `}}, `
	check(t, []row{
		{"attempts wait twice as long each time", `steps: {a: {attempts: {max: 3, backoff: 1m}, ` + get + `}}`, `
			start a, a calls get
			error a  => a faults (failure), wake in 1m
			after 1m => start a, a calls get
			error a  => a faults (failure), wake in 2m
			after 2m => start a, a calls get
			error a  => a failed (failure), RUN failed (failure)`},
		{"a denial is not retried", `steps: {a: {attempts: 3, ` + hold + `}}`, `
			start a, a calls hold
			refuse => a failed (denial refused), RUN failed (denial refused)`},
		{"a write that failed is", `steps: {a: {attempts: 2, ` + put + `}}`, `
			start a, a calls put
			error a => a faults (failure), wake in 1s`},
		{"one that may have happened needs a person", `steps: {a: {attempts: 2, ` + put + `}}`, `
			start a, a calls put
			unproven-error a => a faults (failure), a warns and asks retry/skip/fail
			answer retry     => start a, a calls put`},
		{"a read with no answer is a failure", `steps: {a: {` + get + `}}`, `
			start a, a calls get
			doubt a => a failed (failure), RUN failed (failure)`},
		{"a write with none is a doubt, which no handler or attempt takes", `steps: {a: {attempts: 3, on_error: skip, ` + put + `}}`, `
			start a, a calls put
			doubt a => a failed (doubt), RUN failed (doubt)`},
		{"a doubt outranks an earlier failure", `steps: {a: {` + get + `}, b: {` + put + `}}`, `
			start a, start b, a calls get, b calls put
			error a => a failed (failure)
			doubt b => b failed (doubt), RUN failed (doubt)`},
		{"a handler is chosen by kind", `steps: {a: {on_error: {lapse: skip}, ` + hold + `}}, output: "${{ errors.a.kind }}"`, `
			start a, a calls hold
			lapse => a skipped (lapse lapsed), RUN done lapse`},
		{"but first by code", `steps: {a: {on_error: {timeout: skip, failure: fail}, signal: paid, timeout: 1m}}`, `
			start a, wake in 1m
			after 1m => a skipped (failure timeout), RUN done`},
		{"a person may skip", `steps: {a: {on_error: ask, ` + get + `}}`, `
			start a, a calls get
			error a     => a faults (failure), a asks retry/skip/fail
			answer skip => a skipped (failure), RUN done`},
		{"silence fails the step, and a group is never retried", `steps: {g: {on_error: ask, steps: {a: {` + get + `}}}}`, `
			start g, start g.a, g.a calls get
			error g.a => g.a failed (failure), g faults (failure), g asks skip/fail
			lapse     => g failed (failure), RUN failed (failure)`},
		{"another Act may give the result", fallback + `steps: {a: {on_error: {act: note, with: {kind: "${{ error.kind }}"}}, ` + get + `}}`, `
			start a, a calls get
			error a => a faults (failure), start a.on_error, a.on_error done failure, a done failure, RUN done`},
		{"if that fails, the step keeps its own fault, and resumes from the Act", fallback + `steps: {a: {on_error: fix, ` + hold + `}}`, `
			start a, a calls hold
			refuse           => a faults (denial refused), start a.on_error, a.on_error calls put
			error a.on_error => a.on_error failed (failure), a failed (denial refused), RUN failed (denial refused)
			resume           => start a.on_error, a.on_error calls put`},
		{"but the Act's doubt is the step's", fallback + `steps: {a: {on_error: fix, ` + get + `}}`, `
			start a, a calls get
			error a          => a faults (failure), start a.on_error, a.on_error calls put
			doubt a.on_error => a.on_error failed (doubt), a failed (doubt), RUN failed (doubt)`},
	})
}

func TestCompensation(t *testing.T) {
	check(t, []row{
		{"they run newest first, one at a time",
			`steps: {a: {` + undoable + `}, b: {needs: a, ` + undoable + `}, c: {needs: b, ` + undoable + `}}`, `
			start a, a calls put
			ok a              => a done, start b, b calls put
			ok b              => b done, start c, c calls put
			error c           => c failed (failure), start b.(compensate), b.(compensate) calls undo
			ok b.(compensate) => b.(compensate) done, start a.(compensate), a.(compensate) calls undo
			ok a.(compensate) => a.(compensate) done, RUN failed (failure)`},
		{"one may read its step's result, and asks a person if it fails",
			`steps: {a: {` + put + `, compensate: {call: {op: shop.undo, args: {id: "${{ result.id }}"}}}}, b: {needs: a, ` + get + `}}`, `
			start a, a calls put
			ok a {"id": 7}       => a done, start b, b calls get
			error b              => b failed (failure), start a.(compensate), a.(compensate) calls undo {id:7}
			error a.(compensate) => a.(compensate) faults (failure), a.(compensate) asks retry/skip
			answer skip          => a.(compensate) skipped (failure), RUN failed (failure)`},
		{"a commit discards the earlier ones",
			`steps: {a: {` + undoable + `}, b: {needs: a, commit: true, compute: 1}, c: {needs: b, ` + get + `}}`, `
			start a, a calls put
			ok a    => a done, start b, b done 1, start c, c calls get
			error c => c failed (failure), RUN failed (failure)`},
		{"a failed group undoes only its own steps",
			`steps: {a: {` + undoable + `}, g: {needs: a, on_error: skip, steps: {b: {` + undoable + `}, c: {needs: b, ` + get + `}}}}`, `
			start a, a calls put
			ok a                => a done, start g, start g.b, g.b calls put
			ok g.b              => g.b done, start g.c, g.c calls get
			error g.c           => g.c failed (failure), start g.b.(compensate), g.b.(compensate) calls undo
			ok g.b.(compensate) => g.b.(compensate) done, g skipped (failure), RUN done`},
		{"after a doubt, a person chooses to compensate", `steps: {a: {` + undoable + `}, b: {needs: a, ` + put + `}}`, `
			start a, a calls put
			ok a              => a done, start b, b calls put
			doubt b           => b failed (doubt), start (doubt 1), (doubt 1) asks compensate/keep
			answer compensate => (doubt 1) done compensate, start a.(compensate), a.(compensate) calls undo`},
		{"and silence keeps the steps", `steps: {a: {` + undoable + `}, b: {needs: a, ` + put + `}}`, `
			start a, a calls put
			ok a    => a done, start b, b calls put
			doubt b => b failed (doubt), start (doubt 1), (doubt 1) asks compensate/keep
			lapse   => (doubt 1) done keep, RUN failed (doubt)`},
		{"a step's own compensation may turn its doubt into a failure", `steps: {a: {` + undoable + `}}`, `
			start a, a calls put
			doubt-to-compensate a => a faults (doubt compensate), start a.(compensate), a.(compensate) calls undo
			ok a.(compensate)     => a.(compensate) done, a faults (failure), a failed (failure), RUN failed (failure)`},
		{"with none, the doubt stands", `steps: {a: {` + put + `}}`, `
			start a, a calls put
			doubt-to-compensate a => a faults (doubt compensate), a faults (doubt), a failed (doubt), RUN failed (doubt)`},
	})
}

func TestCancelling(t *testing.T) {
	const cancelled = "(failure cancelled)"
	check(t, []row{
		{"it ends a sleep, whatever the handler", `steps: {s: {sleep: 1h, on_error: skip}}`, `
			start s, wake in 1h
			cancel => s failed ` + cancelled + `, RUN cancelled ` + cancelled},
		{"it withdraws a held call", `steps: {a: {` + hold + `}}`, `
			start a, a calls hold
			cancel => a withdraws, a failed ` + cancelled + `, RUN cancelled ` + cancelled},
		{"and a handler's question", `steps: {a: {on_error: ask, ` + get + `}}`, `
			start a, a calls get
			error a => a faults (failure), a asks retry/skip/fail
			cancel  => a withdraws, a failed (failure), RUN cancelled (failure)`},
		{"it drops a call that waits for its upstream", `steps: {a: {` + put + `}}`, `
			start a, a calls put
			outage a =>
			cancel   => a call.dropped, a failed ` + cancelled + `, RUN cancelled ` + cancelled},
		{"it hears a write out, starts nothing more, and compensates", `steps: {a: {` + undoable + `}, b: {needs: a, compute: 1}}`, `
			start a, a calls put
			cancel            =>
			ok a              => a done, start a.(compensate), a.(compensate) calls undo
			ok a.(compensate) => a.(compensate) done, RUN cancelled ` + cancelled},
		{"a run whose last step then succeeds is cancelled all the same", `steps: {a: {` + put + `}}`, `
			start a, a calls put
			cancel =>
			ok a   => a done, RUN cancelled ` + cancelled},
		{"it starts no further item", `steps: {e: {each: [7, 8], parallel: 1, ` + get + `}}`, `
			start e, start e[0], e[0] calls get
			cancel  =>
			ok e[0] => e[0] done, e failed ` + cancelled + `, RUN cancelled ` + cancelled},
		{"nor another round", `steps: {r: {repeat: {max: 5, every: 1h}, compute: 1}}`, `
			start r, start r[0], r[0] done 1, wake in 1h
			cancel => r failed ` + cancelled + `, RUN cancelled ` + cancelled},
	})
}

func TestChildRuns(t *testing.T) {
	const task = `acts: {one: {compute: 1}}, steps: {p: {compute: [{act: one}]}, c: {plan: {steps: "${{ steps.p }}", acts: [one]}}}`
	const spawned = `start p, p done [{act:one}], start c, c spawns [{act:one}]`
	check(t, []row{
		{"its result is the step's", task, spawned + `
			child done 1 => c done 1, RUN done`},
		{"one that is ended from outside fails the step", task, spawned + `
			child revoked => c failed (failure), RUN failed (failure)`},
		{"or leaves it in doubt, if it had a write unsettled", task, spawned + `
			child-writes  =>
			child revoked => c failed (doubt), RUN failed (doubt)`},
	})
}

func TestPrograms(t *testing.T) {
	const task = `acts: {job: {lifetime: 1m, program: {command: [sh], script: "${{ 'work' }}"}}}, steps: {a: {act: job}}`
	const launched = `
		start a, a needs its runner
		admit a => a launches work, a runs`
	check(t, []row{
		{"its exit ends the step", task, launched + `
			exit a 1 => a done 1, RUN done`},
		{"but only once its calls have settled", task, launched + `
			program-calls a put => a runs
			exit a 1            =>
			doubt a             => a failed (doubt), RUN failed (doubt)`},
		{"it is stopped while it waits for a person, and started anew", task, launched + `
			program-calls a hold => a is to be stopped
			stopped a            =>
			refuse               => a launches work, a runs`},
		{"or for an upstream", task, launched + `
			program-calls a get => a runs
			outage a            => a is to be stopped`},
		{"it is not started past its lifetime", task, launched + `
			after 1m  => a runs
			stopped a => a failed (failure timeout), RUN failed (failure timeout)`},
		{"a cancellation stops it", task, launched + `
			cancel    => a is to be stopped
			stopped a => a failed (failure cancelled), RUN cancelled (failure cancelled)`},
	})
}

func TestOriginsOfAResult(t *testing.T) {
	for _, c := range []struct {
		name, step      string
		from, decidedBy []string
	}{
		{"a literal is the author's", `needs: g, compute: 1`, []string{"person"}, nil},
		{"a bare path hands on its own", `compute: "${{ steps.g.n }}"`, []string{"external"}, nil},
		{"a text has those of all its parts", `compute: "n is ${{ steps.g.n }}"`, []string{"person", "external"}, nil},
		{"a condition only decides", `if: "steps.g.n > 0", compute: 1`, []string{"person"}, []string{"external"}},
		{"so does a where", `pick: {in: [1, 2], where: "row == steps.g.n"}`, []string{"person"}, []string{"person", "external"}},
		{"and an until", `repeat: {max: 1, until: "steps.g.n > 0"}, compute: 1`, []string{"person"}, []string{"external"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			p := newPlayer(t, `steps: {g: {`+get+`}, a: {`+c.step+`}}`)
			p.drive()
			p.happen([]string{"ok", "g", `{"n": 1}`})
			p.drive()
			label := p.run().Steps["a"].Result().Label.Flat()
			if !slices.Equal(label.Own.Classes(), c.from) || !slices.Equal(label.DecidedBy.Classes(), c.decidedBy) {
				t.Errorf("it is from %v, decided by %v", label.Own.Classes(), label.DecidedBy.Classes())
			}
		})
	}
}
