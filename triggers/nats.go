package triggers

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"lancekeeper/events"
)

const (
	// Each of the two subscriptions holds this much before it drops events.
	pendingMessages = 64 << 10
	pendingBytes    = 16 << 20

	pendingOutcomes = 1024
	dropCheck       = time.Second
	firstRetry      = 100 * time.Millisecond
	lastRetry       = 2 * time.Second
)

// NATSHandlers receives what arrives. Calls may be concurrent.
type NATSHandlers struct {
	// Known, if set, is offered a URI first, which may be unchecked. True takes it in place of Commit.
	Known func(uri string) bool
	// Commit gets an event's URI, as the writer spelled it.
	Commit func(uri string)
	// Invalid is called for each message that is neither a commit event nor a bucket notification.
	Invalid func()
	// Missed is called once events flow again after some may have been lost.
	Missed func()
}

// NATS listens for commit events and publishes outcomes.
type NATS struct {
	on       NATSHandlers
	log      *zap.Logger
	prefix   string
	target   string // may hold credentials
	public   string
	options  []nats.Option
	embedded *embedded

	// link is nil while there is no connection.
	link         atomic.Pointer[link]
	refusedLogin atomic.Pointer[error]

	outcomes chan events.Outcome
	stop     chan struct{}
	done     chan struct{}
	closing  sync.Once
	// delivering is held for reading around each message, so that Close can wait.
	delivering sync.RWMutex

	invalidLog, dropLog, errorLog, retryLog rate.Sometimes
}

// link is one connection, from subscribing until it is lost.
type link struct {
	conn      *nats.Conn
	interests []*interest
	lost      chan struct{}
}

// StartNATS subscribes to commit events. It fails only for mistakes in opts or
// an embedded server that cannot start; a server that is down or refuses us is
// tried again for ever.
func StartNATS(opts NATSOptions, on NATSHandlers, log *zap.Logger) (*NATS, error) {
	n := &NATS{
		on: on, log: log, prefix: cmp.Or(opts.Prefix, events.DefaultPrefix),
		outcomes: make(chan events.Outcome, pendingOutcomes),
		stop:     make(chan struct{}), done: make(chan struct{}),
	}
	for _, limit := range []*rate.Sometimes{&n.invalidLog, &n.dropLog, &n.errorLog, &n.retryLog} {
		limit.Interval = time.Minute
	}
	if err := events.CheckPrefix(n.prefix); err != nil {
		return nil, err
	}
	servers, err := parseServers(opts.URL)
	if err != nil {
		return nil, err
	}
	if opts.Embedded {
		n.embedded, err = startEmbedded(opts, servers)
		if err != nil {
			return nil, err
		}
		n.public = n.embedded.url
		n.options = n.embedded.client
	} else {
		n.options, err = opts.clientOptions()
		if err != nil {
			return nil, err
		}
		n.target = opts.URL
		n.public = publicURL(servers)
	}
	go n.run(n.connect())
	return n, nil
}

// URL is the server's address, without credentials.
func (n *NATS) URL() string { return n.public }

// Dial makes one more connection to the same server. It does not reconnect.
func (n *NATS) Dial() (*nats.Conn, error) {
	conn, err := nats.Connect(n.target, n.options...)
	if err != nil {
		return nil, explainConnect(n.public, err)
	}
	return conn, nil
}

// Connected reports whether events can arrive now.
func (n *NATS) Connected() bool { return n.link.Load() != nil && n.Denied() == nil }

// Publish sends an outcome without waiting. It is dropped if the server is down
// or far behind.
func (n *NATS) Publish(outcome events.Outcome) {
	if n.link.Load() == nil {
		return
	}
	outcome.Figures = maps.Clone(outcome.Figures) // it is encoded later, on another goroutine
	select {
	case n.outcomes <- outcome:
	default:
	}
}

// Close sends the outcomes that are waiting, disconnects, and stops an embedded server.
func (n *NATS) Close() {
	n.closing.Do(func() {
		n.delivering.Lock()
		close(n.stop)
		n.delivering.Unlock()
		<-n.done
		if n.embedded != nil {
			n.embedded.close()
		}
	})
}

// run does its own reconnecting: the client library gives up for good on any
// server error that it does not know.
func (n *NATS) run(l *link) {
	defer close(n.done)
	for delay := firstRetry; ; delay = min(2*delay, lastRetry) {
		if l != nil {
			began := time.Now()
			n.serve(l)
			n.link.Store(nil)
			l.conn.Close()
			if time.Since(began) > lastRetry {
				delay = firstRetry
			}
		}
		select {
		case <-n.stop:
			return
		case <-time.After(delay + rand.N(delay/2)):
		}
		l = n.connect()
		if l != nil {
			n.on.Missed()
		}
	}
}

// connect returns nil if this attempt failed.
func (n *NATS) connect() *link {
	l := &link{lost: make(chan struct{}), interests: []*interest{{subject: n.prefix + ".commits"}, {subject: n.prefix + ".commits.>"}}}
	var err error
	l.conn, err = nats.Connect(n.target, append(slices.Clip(n.options),
		nats.ClosedHandler(func(*nats.Conn) { close(l.lost) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { n.report(l, err) }),
	)...)
	if err == nil {
		err = n.subscribe(l)
		if err != nil {
			l.conn.Close()
		}
	}
	if err != nil {
		explained := explainConnect(n.public, err)
		if refusesLogin(err) {
			n.refusedLogin.Store(&explained)
		} else {
			n.refusedLogin.Store(nil)
		}
		n.retryLog.Do(func() {
			n.log.Warn("no commit events until NATS is reachable; still trying", zap.Error(explained))
		})
		return nil
	}
	n.link.Store(l)
	n.refusedLogin.Store(nil)
	if n.Denied() == nil {
		n.logListening(n.prefix + ".commits")
	}
	return l
}

func (n *NATS) logListening(subject string) {
	n.log.Info("listening for commit events", zap.String("url", n.public), zap.String("subject", subject))
}

func (n *NATS) subscribe(l *link) error {
	for _, i := range l.interests {
		err := i.subscribe(l.conn, n.receive)
		if err != nil {
			return err
		}
	}
	return nil
}

// serve returns when the link is lost or the trigger is closed.
func (n *NATS) serve(l *link) {
	// The library reports only the start of a run of drops, and a rescan has to
	// follow its end. Polling the count also spaces rescans out under a flood.
	check := time.NewTicker(dropCheck)
	defer check.Stop()
	retry := time.Tick(deniedRetry)
	for seen := 0; ; {
		select {
		case outcome := <-n.outcomes:
			n.send(l, outcome)
		case <-check.C:
			dropped := l.dropped()
			if dropped != seen {
				seen = dropped
				n.dropLog.Do(func() { n.log.Warn("commit events came faster than they could be read; rescanning instead") })
				n.on.Missed()
			}
		case <-retry:
			err := n.askAgain(l)
			if err != nil {
				n.log.Warn("NATS did not answer a subscription; reconnecting", zap.String("url", n.public), zap.Error(err))
				return
			}
		case <-l.lost:
			n.log.Warn("lost the connection to NATS; reconnecting", zap.String("url", n.public), zap.Error(l.conn.LastError()))
			return
		case <-n.stop:
			for range len(n.outcomes) {
				if !n.send(l, <-n.outcomes) {
					break
				}
			}
			_ = l.conn.FlushTimeout(natsTimeout) // outcomes are best effort
			return
		}
	}
}

func (l *link) dropped() (total int) {
	for _, i := range l.interests {
		if count, err := i.subscription.Dropped(); err == nil {
			total += count
		}
	}
	return total
}

func (n *NATS) send(l *link, outcome events.Outcome) bool {
	message, err := json.Marshal(outcome)
	if err == nil {
		err = l.conn.Publish(n.prefix+".maintenance."+outcome.Action, message)
	}
	if err != nil {
		n.log.Debug("dropped an outcome", zap.String("table", outcome.URI), zap.Error(err))
	}
	return err == nil
}

func (n *NATS) report(l *link, err error) {
	if errors.Is(err, nats.ErrSlowConsumer) { // serve deals with these
		return
	}
	for _, i := range l.interests {
		i.noteDenial(err)
	}
	n.errorLog.Do(func() {
		n.log.Warn("NATS reported an error; check that this user may subscribe to the commits subjects and publish on the maintenance ones",
			zap.String("prefix", n.prefix), zap.Error(err))
	})
}
