package broker

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"behest/internal/panics"
	"behest/internal/sandbox"
)

const (
	startTimeout = 30 * time.Second
	// exitGrace is how long a broker has to end by itself once its socket has.
	exitGrace = 2 * time.Second
	// lookEvery is how often a running broker is checked for being idle.
	lookEvery = time.Second
)

// process is one life of a broker.
type process struct {
	broker *Broker
	// started is closed once peer and startErr are set.
	started  chan struct{}
	peer     *peer
	startErr error
	// life ends when the process is to take no more requests.
	life context.Context
	stop context.CancelFunc
	// gone is closed once it has ended, and exit says how.
	gone chan struct{}
	exit error

	// The broker's lock guards these.
	uses    int
	lastUse time.Time

	mu       sync.Mutex
	calls    map[uint64]*openCall
	lastCall uint64
	// callbackBytes is the memory of the broker's open requests.
	callbackBytes int
}

func startProcess(b *Broker) *process {
	p := &process{broker: b, started: make(chan struct{}), gone: make(chan struct{}), calls: map[uint64]*openCall{}}
	p.life, p.stop = context.WithCancel(context.Background())
	go p.run()
	return p
}

func (p *process) hasEnded() bool {
	select {
	case <-p.started:
		return p.startErr != nil || p.peer.life.Err() != nil
	default:
		return p.life.Err() != nil
	}
}

// run takes the process from its start to its end.
func (p *process) run() {
	defer p.broker.noteGone(p)
	defer close(p.gone)
	defer p.stop()
	defer panics.Recover(p.abandon)
	running, kill := context.WithCancel(context.Background())
	defer kill()
	names := p.nameSettings()
	conn, wait, err := p.broker.options.Launch(running)
	if err != nil {
		p.failToStart(err)
		return
	}
	p.peer = newPeer(conn, p)
	go p.peer.read()
	defer context.AfterFunc(p.life, func() { p.peer.hangUp(errClosed) })()

	err = p.handOverSettings()
	if err == nil {
		close(p.started)
		p.watch(names)
	}
	p.peer.hangUp(errClosed)
	killer := time.AfterFunc(exitGrace, kill)
	defer killer.Stop()
	p.exit = wait()
	if err != nil {
		p.failToStart(p.whyNotStarted(err))
	}
}

// abandon lets go of those who wait for a process that a panic has left with nobody to look after it.
func (p *process) abandon(cause error) {
	select {
	case <-p.started:
	default:
		p.failToStart(cause)
	}
	if p.peer != nil {
		p.peer.hangUp(cause)
	}
}

func (p *process) handOverSettings() error {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	settings := p.broker.options.Settings
	settings.Secrets = p.broker.options.Secrets()
	_, err := p.peer.request(ctx, kindStart, settings, nil)
	return err
}

// whyNotStarted tells a broker that was killed as it started, for which another can be tried, from one that cannot start.
func (p *process) whyNotStarted(err error) error {
	if exit, ok := errors.AsType[exitError](p.exit); ok && exit.killed() {
		return endedError{exit: exit}
	}
	if errors.Is(err, errHungUp) && p.exit != nil {
		return p.exit
	}
	return err
}

func (p *process) failToStart(cause error) {
	p.startErr = fmt.Errorf("the connector's broker could not be started: %w", cause)
	close(p.started)
}

// watch returns when the socket has ended, or the process is no longer wanted.
func (p *process) watch(names string) {
	look := time.NewTicker(lookEvery)
	defer look.Stop()
	for {
		select {
		case <-p.peer.life.Done():
			return
		case <-look.C:
			if p.broker.isDue(p, p.nameSettings() != names) {
				return
			}
		}
	}
}

// nameSettings gives those of the host's settings of which the sandbox has only a copy. A laptop's change with its network.
func (p *process) nameSettings() string {
	if p.broker.options.Settings.reach() != sandbox.Network {
		return ""
	}
	var all []byte
	for _, name := range sandbox.NameFiles {
		content, _ := os.ReadFile(name) // A missing file is a setting too.
		all = append(all, content...)
	}
	return string(all)
}

// request is the peer's, but says how the process ended if it did, and replaces one that has stopped answering.
func (p *process) request(ctx context.Context, k kind, head any, body []byte, most func() limit) (message, error) {
	reply, err := p.peer.requestWithin(ctx, k, head, body, most)
	// MCP sessions are lost with their broker, so only a probe, which follows a call with no answer, gives those up.
	if errors.Is(err, errSilent) && (k == kindProbe || p.broker.options.Settings.MCP == nil) {
		p.broker.replace(p)
	}
	if _, unsent := errors.AsType[unsentError](err); unsent || !errors.Is(err, errHungUp) {
		return reply, err
	}
	select {
	case <-p.gone:
	case <-ctx.Done():
		return message{}, endedError{}
	}
	return message{}, endedError{exit: p.exit}
}

// endedError is the error of a request that a broker was handed, and did not live to answer.
type endedError struct{ exit error }

func (e endedError) Error() string {
	if e.exit == nil {
		return "no reply came: the connector's broker ended"
	}
	return fmt.Sprintf("no reply came: the connector's broker ended (%v)", e.exit)
}
