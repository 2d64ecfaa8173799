package console

import (
	"net/http"

	"behest/internal/door/api"
	"behest/internal/door/api/client"
	"behest/internal/door/api/wire"
)

type filesPage struct {
	Files []wire.ReceivedBytes
	// Next is the `after` of the following page, if there may be one.
	Next int64
}

func filesTab(v *visit, page *runPage) (any, error) {
	if page.Erased {
		return filesPage{}, nil
	}
	files, err := v.api.Bytes(page.ID(), v.number("after"))
	if err != nil {
		return nil, err
	}
	body := filesPage{Files: files}
	if len(files) == wire.BytesPageSize {
		body.Next = files[len(files)-1].Entry
	}
	return body, nil
}

// downloadBytes hands the browser to the API's own route, as the person, since the client would hold the content whole.
func downloadBytes(v *visit) error {
	path := wire.APIPath + "/runs/" + client.Escape(v.r.PathValue("run")) + "/bytes/" + client.Escape(v.r.PathValue("digest"))
	request, err := http.NewRequestWithContext(api.As(v.r.Context(), v.person), http.MethodGet, "http://"+v.r.Host+path, http.NoBody)
	if err != nil {
		return err
	}
	v.API.ServeHTTP(v.w, request)
	return nil
}
