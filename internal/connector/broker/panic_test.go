package broker

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"behest/internal/connector"
	"behest/internal/connector/connectortest"
)

func TestAPanicInABrokerLeavesOneCallInDoubtAndSparesTheOthers(t *testing.T) {
	arrived := make(chan struct{})
	release := make(chan struct{})
	s := lying(t, func(_ *liar, _ kind, m message) (message, error) {
		if bytes.Contains(m.body, []byte("poison")) {
			panic(&connector.NotDone{Err: errors.New("a bug")})
		}
		if bytes.Contains(m.body, []byte("innocent")) {
			close(arrived)
			<-release
		}
		return newMessage(resultHead{ContentSize: len("null")}, []byte("null{}"))
	})
	innocent := make(chan error)
	go func() {
		_, err := s.Do(t.Context(), connectortest.Call(t, "post", `{"a":"innocent"}`))
		innocent <- err
	}()
	<-arrived
	_, err := s.Do(t.Context(), connectortest.Call(t, "post", `{"a":"poison"}`))
	if _, notDone := errors.AsType[*connector.NotDone](err); err == nil || notDone || !strings.Contains(err.Error(), "a bug") {
		t.Errorf("the call that met the panic gave %v", err)
	}
	close(release)
	if err := <-innocent; err != nil {
		t.Errorf("the call beside it gave %v", err)
	}
}
