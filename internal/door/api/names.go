package api

import (
	"reflect"

	"github.com/danielgtaylor/huma/v2"

	"behest/internal/audit/replay"
	"behest/internal/audit/report"
	"behest/internal/audit/stats"
	"behest/internal/audit/why"
	"behest/internal/door/api/wire"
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
	reflect.TypeFor[entry.Finding]():        "EntryFinding",
	reflect.TypeFor[eval.Invocation]():      "InvocationInvocation",
	reflect.TypeFor[eval.Result]():          "InvocationResult",
	reflect.TypeFor[eval.Tally]():           "InvocationTally",
	reflect.TypeFor[notify.Status]():        "NotifyStatus",
	reflect.TypeFor[proposal.Answer]():      "ProposalVerdict",
	reflect.TypeFor[report.Source]():        "ReportSource",
	reflect.TypeFor[stats.Change]():         "StatsChange",
	reflect.TypeFor[report.RequestDetail](): "Dossier",
	reflect.TypeFor[report.HeldCall]():      "Summons",
	reflect.TypeFor[replay.FramePage]():     "Film",
	reflect.TypeFor[replay.Frame]():         "Still",
	reflect.TypeFor[replay.Unrecorded]():    "Impasse",
	reflect.TypeFor[ledger.Verification]():  "Verdict",
	reflect.TypeFor[notify.TestResult]():    "Trial",
	reflect.TypeFor[why.Explanation]():      "Account",
	reflect.TypeFor[why.Decision]():         "Ruling",
	reflect.TypeFor[why.PermitUse]():        "Passage",
	reflect.TypeFor[bounds.Bounds]():        "Most",

	reflect.TypeFor[wire.AccountEventResult]():   "Announced",
	reflect.TypeFor[wire.AddedKeyOrSchedule]():   "Added",
	reflect.TypeFor[wire.BrowserAddress]():       "Visit",
	reflect.TypeFor[wire.CheckedTask]():          "Checked",
	reflect.TypeFor[wire.ConsoleLink]():          "Link",
	reflect.TypeFor[wire.DrillRequest]():         "DrillOrder",
	reflect.TypeFor[wire.EndRequest]():           "Ending",
	reflect.TypeFor[wire.EvalRequest]():          "EvalOrder",
	reflect.TypeFor[wire.IssueRequest]():         "Order",
	reflect.TypeFor[wire.IssuedRun]():            "Started",
	reflect.TypeFor[wire.KeyOrScheduleRequest](): "Terms",
	reflect.TypeFor[wire.LinkDestination]():      "Destination",
	reflect.TypeFor[wire.LoginRedirect]():        "Arrival",
	reflect.TypeFor[wire.PersonChange]():         "Change",
	reflect.TypeFor[wire.PersonWithToken]():      "Enrolled",
	reflect.TypeFor[wire.RenewRequest]():         "Renewing",
	reflect.TypeFor[wire.ReplayRequest]():        "Replay",
	reflect.TypeFor[wire.SuggestRequest]():       "Suggest",
	reflect.TypeFor[wire.KeyOrSchedule]():        "Standing",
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
