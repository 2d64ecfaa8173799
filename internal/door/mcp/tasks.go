package mcp

import (
	"cmp"
	"context"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"behest/internal/gate"
	"behest/internal/kernel/decision"
	"behest/internal/problem"
	"behest/internal/record/tree"
)

const tasksExtension = "io.modelcontextprotocol/tasks"

// task is a held call, as the tasks extension shows one. Its id is the effect's or the request's.
type task struct {
	mcp.ResultBase
	ResultType    string    `json:"resultType"`
	TaskID        string    `json:"taskId"`
	Status        string    `json:"status"`
	StatusMessage string    `json:"statusMessage,omitempty"`
	CreatedAt     time.Time `json:"createdAt"`
	LastUpdatedAt time.Time `json:"lastUpdatedAt"`
	// TTL is null: the ledger keeps the answer.
	TTL          *int    `json:"ttlMs"`
	PollInterval int     `json:"pollIntervalMs"`
	Result       *answer `json:"result,omitempty"`
}

type taskParams struct {
	mcp.ParamsBase
	TaskID string `json:"taskId"`
}

type acknowledged struct {
	mcp.ResultBase
	ResultType string `json:"resultType"`
}

func taskOf(reply gate.Reply, resultType string) *task {
	t := &task{
		ResultBase:    mcp.ResultBase{Meta: statusOf(reply)},
		ResultType:    resultType,
		TaskID:        cmp.Or(reply.Effect, reply.Request),
		Status:        "completed",
		CreatedAt:     reply.Since,
		LastUpdatedAt: reply.Since,
		PollInterval:  1000,
	}
	if reply.State == tree.EffectWaiting {
		t.Status = "working"
		t.StatusMessage = "waiting for a person to answer " + reply.Request
		if gate.WaitsForUpstream(reply.Reasons) {
			t.StatusMessage = "waiting, because " + decision.Explain(reply.Reasons)
		}
	}
	return t
}

func (d *Door) addTasks(server *mcp.Server) {
	add := func(method string, handle func(*visit, gate.Reply) (mcp.Result, error)) {
		// It fails only for the name of a standard method.
		_ = mcp.AddReceivingCustomMethod(server, method, func(ctx context.Context, _ *mcp.ServerSession, params *taskParams) (mcp.Result, error) {
			v := ctx.Value(visitKey{}).(*visit)
			v.modern = true
			if v.act != nil {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "a program has no tasks"}
			}
			reply, err := d.look(v, cmp.Or(params, &taskParams{}).TaskID)
			if problem.Of(err) == problem.NotFound {
				return nil, &jsonrpc.Error{Code: jsonrpc.CodeInvalidParams, Message: err.Error()}
			}
			if err != nil {
				return nil, err
			}
			return handle(v, reply)
		})
	}
	add("tasks/get", func(v *visit, reply gate.Reply) (mcp.Result, error) {
		t := taskOf(reply, complete)
		if reply.State != tree.EffectWaiting {
			t.Result = d.deliver(v, reply)
			t.LastUpdatedAt = d.Ledger.Now()
		}
		return t, nil
	})
	add("tasks/cancel", func(v *visit, reply gate.Reply) (mcp.Result, error) {
		if err := d.Requests.Withdraw(v.attached, v.run, cmp.Or(reply.Effect, reply.Request)); err != nil {
			return nil, err
		}
		return &acknowledged{ResultType: complete}, nil
	})
	// No task asks its client for input, so there is nothing to update.
	add("tasks/update", func(*visit, gate.Reply) (mcp.Result, error) { return &acknowledged{ResultType: complete}, nil })
}
