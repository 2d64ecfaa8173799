package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

// trustFor is how long connections are kept to a server that has taken no commit from this process, though it was asked to.
const trustFor = 5 * time.Second

// keepAlive ends a silent connection after ten seconds, if its other end has gone.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 5 * time.Second, Interval: time.Second, Count: 5}

var errNoCancel = errors.New("no statement is cancelled")

// link makes all of a process's connections, and keeps them to one server that is known to take commits.
//
// A server that is cut off never answers, and a primary whose standby was promoted still answers reads. So the link
// closes every connection when its server stops taking commits, and when a new connection finds another server.
type link struct {
	config *pgxpool.Config
	// settings are the URL's own, which a pooler would refuse as start-up parameters.
	settings map[string]string
	// node marks each session, so that others can end them. It is zero in a process that is no node.
	node int64

	mu   sync.Mutex
	open []*pgconn.PgConn
	// server tells the one that they lead to from any other, and from itself after a restart.
	server string
	// host is the one of the URL's that last led there, and proven is when that last took a commit.
	host   string
	proven time.Time
}

func newLink(config *pgxpool.Config, node int64) *link {
	config = config.Copy()
	settings := map[string]string{}
	for name, value := range config.ConnConfig.RuntimeParams {
		if name != "application_name" && name != "options" {
			settings[name] = value
			delete(config.ConnConfig.RuntimeParams, name)
		}
	}
	return &link{config: config, settings: settings, node: node}
}

// newPool makes a pool whose connections each run some statements first.
func (l *link) newPool(most int32, statements string) (*pgxpool.Pool, error) {
	config := l.config.Copy()
	config.MaxConns = most
	config.BeforeConnect = func(_ context.Context, c *pgx.ConnConfig) error {
		l.equip(&c.Config, statements)
		return nil
	}
	return pgxpool.NewWithConfig(context.Background(), config)
}

// connect makes a connection outside the pools.
func (l *link) connect(ctx context.Context) (*pgx.Conn, error) {
	config := l.config.ConnConfig.Copy()
	l.equip(&config.Config, "")
	return pgx.ConnectConfig(ctx, config)
}

// equip readies the configuration of one connection.
func (l *link) equip(config *pgconn.Config, statements string) {
	l.mu.Lock()
	tryFirst(config, l.host)
	l.mu.Unlock()
	d := &dialer{resolve: config.LookupFunc, timeout: config.ConnectTimeout, hosts: map[string]string{}}
	config.LookupFunc = d.lookUp
	config.DialFunc = d.dial
	config.OnNotice = noteCancelledWait
	// This stands in for any target_session_attrs, since nothing but a primary will do.
	config.ValidateConnect = func(ctx context.Context, pg *pgconn.PgConn) error {
		server, err := l.admit(ctx, pg, statements)
		if err != nil {
			return err
		}
		d.connected.Store(pg)
		l.add(pg, server, d.hostOf(pg))
		return nil
	}
}

// tryFirst moves one of a URL's hosts to the front, so that a dead one does not delay each connection.
func tryFirst(config *pgconn.Config, host string) {
	given := &pgconn.FallbackConfig{Host: config.Host, Port: config.Port, TLSConfig: config.TLSConfig}
	var first, rest []*pgconn.FallbackConfig
	for _, one := range append([]*pgconn.FallbackConfig{given}, config.Fallbacks...) {
		if net.JoinHostPort(one.Host, strconv.Itoa(int(one.Port))) == host {
			first = append(first, one)
		} else {
			rest = append(rest, one)
		}
	}
	all := slices.Concat(first, rest)
	config.Host = all[0].Host
	config.Port = all[0].Port
	config.TLSConfig = all[0].TLSConfig
	config.Fallbacks = all[1:]
}

// add takes in a connection whose server has just taken a commit.
func (l *link) add(pg *pgconn.PgConn, server, host string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if server != l.server {
		l.closeAll()
	}
	l.open = append(slices.DeleteFunc(l.open, hasEnded), pg)
	l.server = server
	l.host = host
	l.proven = time.Now()
}

// noteCommit is told whether the server took a commit that it was asked to.
func (l *link) noteCommit(taken bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if taken {
		l.proven = time.Now()
	} else if time.Since(l.proven) >= trustFor {
		l.closeAll()
	}
}

// closeAll fails every statement that is under way. The caller holds the mutex.
func (l *link) closeAll() {
	for _, pg := range l.open {
		closeSocket(pg)
	}
	l.open = nil
}

func hasEnded(pg *pgconn.PgConn) bool {
	select {
	case <-pg.CleanupDone():
		return true
	default:
		return false
	}
}

// closeSocket never waits, and may be called while the connection is in use.
func closeSocket(pg *pgconn.PgConn) {
	socket := pg.Conn()
	if secured, ok := socket.(*tls.Conn); ok {
		socket = secured.NetConn()
	}
	_ = socket.Close()
}

// dialer opens the sockets of one connection.
type dialer struct {
	resolve pgconn.LookupFunc
	timeout time.Duration
	// hosts gives the URL's name for each address.
	hosts     map[string]string
	connected atomic.Pointer[pgconn.PgConn]
}

func (d *dialer) lookUp(ctx context.Context, host string) ([]string, error) {
	addresses, err := d.resolve(ctx, host)
	for _, address := range addresses {
		d.hosts[address] = host
	}
	return addresses, err
}

// hostOf gives the URL's host and port that led to a connection, or nothing for a Unix socket.
func (d *dialer) hostOf(pg *pgconn.PgConn) string {
	address, port, err := net.SplitHostPort(pg.Conn().RemoteAddr().String())
	if err != nil {
		return ""
	}
	return net.JoinHostPort(d.hosts[address], port)
}

// dial refuses once there is a connection. Pgx then dials only to cancel the statement of one that it gives up,
// and a commit that is cancelled while it waits for the standby is shown to every reader, though the standby lacks it.
func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	pg := d.connected.Load()
	if pg == nil {
		return (&net.Dialer{Timeout: d.timeout, KeepAliveConfig: keepAlive}).DialContext(ctx, network, address)
	}
	if pg.Conn().RemoteAddr().String() == address {
		closeSocket(pg) // Pgx would keep its place in the pool until the statement had ended.
	}
	return nil, errNoCancel
}
