package connector_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"behest/internal/connector"
)

func TestOnlyALargeAnswerWaitsAndItsRestStaysUnread(t *testing.T) {
	errNoRoom := errors.New("no room")
	refuse := func() error { return errNoRoom }
	small := strings.NewReader(strings.Repeat("x", connector.SmallAnswer))
	if data, err := io.ReadAll(connector.NewAnswerReader(small, refuse)); err != nil || len(data) != connector.SmallAnswer {
		t.Errorf("a small answer gave %d bytes, %v", len(data), err)
	}
	large := strings.NewReader(strings.Repeat("x", 3*connector.SmallAnswer))
	if _, err := io.ReadAll(connector.NewAnswerReader(large, refuse)); !errors.Is(err, errNoRoom) || large.Len() != 2*connector.SmallAnswer-1 {
		t.Errorf("a large answer gave %v, and left %d bytes", err, large.Len())
	}
}
