package api

import (
	"cmp"
	"log/slog"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"behest/internal/door/api/wire"
	"behest/internal/kernel/operation"
	"behest/internal/ledger"
	"behest/internal/problem"
	"behest/internal/record/entry"
	"behest/internal/record/tree"
)

func (p *Parts) bytesRoutes() {
	route(p, "GET /runs/{run}/bytes", "list-bytes", "List a page of the bytes values that a run's tree has received", p.listBytes)
	op := operationOf("GET /runs/{run}/bytes/{digest}", "download-bytes", "Give the content of one of a tree's bytes values")
	op.Responses = map[string]*huma.Response{"200": {Description: "OK", Content: map[string]*huma.MediaType{operation.UnknownType: {}}}}
	register(p, op, p.downloadBytes)
}

type bytesQuery struct {
	ByRun
	After int64 `query:"after" minimum:"0" doc:"The entry of the last value already read."`
}

func (p *Parts) listBytes(c caller, in *bytesQuery) ([]wire.ReceivedBytes, error) {
	var contents []*tree.Content
	err := p.Ledger.ReadRun(c, in.Run, func(s *ledger.Snapshot, _ *tree.Run) error {
		for _, content := range s.Tree.Contents {
			if content.Entry > in.After {
				contents = append(contents, content)
			}
		}
		return nil
	})
	slices.SortFunc(contents, func(a, b *tree.Content) int { return cmp.Compare(a.Entry, b.Entry) })
	page := []wire.ReceivedBytes{}
	for _, content := range contents[:min(len(contents), wire.BytesPageSize)] {
		page = append(page, wire.ReceivedBytes{
			Value: content.Value, Entry: content.Entry, Run: content.Run, Step: content.Step, Effect: content.Effect,
		})
	}
	return page, err
}

type byDigest struct {
	ByRun
	Digest string `path:"digest" doc:"What the value has under $bytes."`
}

func (p *Parts) downloadBytes(c caller, in *byDigest) (*huma.StreamResponse, error) {
	var received entry.Received
	err := p.Ledger.ReadRun(c, in.Run, func(s *ledger.Snapshot, _ *tree.Run) error {
		content := s.Tree.Contents[in.Digest]
		if content == nil {
			return problem.NotFound.Errorf("%s has no bytes with the digest %.64q; `behest download %[1]s` lists them", in.Run, in.Digest)
		}
		received = content.Received
		return nil
	})
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(to huma.Context) {
		wire.SetDownloadHeaders(to.SetHeader, received.Value)
		err := p.Ledger.CopyBytes(p.streamTo(c, to.BodyWriter()), entry.TreeOf(in.Run), received)
		if err != nil && c.Err() == nil {
			// The answer is shorter than its Content-Length, which tells the client.
			slog.Warn("a download broke off", "run", in.Run, "error", err)
		}
	}}, nil
}
