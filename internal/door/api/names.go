package api

import (
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"behest/internal/audit/replay"
	"behest/internal/audit/report"
	"behest/internal/audit/stats"
	"behest/internal/audit/why"
	"behest/internal/learn/bounds"
	"behest/internal/learn/eval"
	"behest/internal/learn/proposal"
	"behest/internal/ledger"
	"behest/internal/record/entry"
	"behest/internal/watch/notify"
)

// publishedNames holds each type whose name in the OpenAPI document is not its name in Go.
// Clients are generated from that document, so a type that is renamed needs a row here.
var publishedNames = map[reflect.Type]string{
	reflect.TypeFor[entry.Finding]():    "EntryFinding",
	reflect.TypeFor[eval.Invocation]():  "InvocationInvocation",
	reflect.TypeFor[eval.Result]():      "InvocationResult",
	reflect.TypeFor[eval.Tally]():       "InvocationTally",
	reflect.TypeFor[notify.Status]():    "NotifyStatus",
	reflect.TypeFor[proposal.Verdict](): "ProposalVerdict",
	reflect.TypeFor[report.Source]():    "ReportSource",
	reflect.TypeFor[stats.Change]():     "StatsChange",
	reflect.TypeFor[report.Dossier]():   "Dossier",
	reflect.TypeFor[report.Summons]():   "Summons",
	reflect.TypeFor[replay.Film]():      "Film",
	reflect.TypeFor[replay.Still]():     "Still",
	reflect.TypeFor[replay.Impasse]():   "Impasse",
	reflect.TypeFor[ledger.Verdict]():   "Verdict",
	reflect.TypeFor[notify.Trial]():     "Trial",
	reflect.TypeFor[why.Account]():      "Account",
	reflect.TypeFor[why.Ruling]():       "Ruling",
	reflect.TypeFor[why.Passage]():      "Passage",
	reflect.TypeFor[bounds.Most]():      "Most",
}

// schemaName names a type in the OpenAPI document. Huma refuses two types of one name.
func schemaName(t reflect.Type, hint string) string {
	for t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if name, ok := publishedNames[t]; ok {
		return name
	}
	return huma.DefaultSchemaNamer(t, hint)
}
