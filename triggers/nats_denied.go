package triggers

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
)

// deniedRetry is how often a subscription that the server denied is asked for again.
const deniedRetry = 3 * time.Second

// interest is one subject that commit events come on. The server denies a
// subscription, at once or later, without closing the connection.
type interest struct {
	subject      string
	subscription *nats.Subscription
	// denial is nil while the server delivers.
	denial atomic.Pointer[error]
}

// noteDenial reports whether err denies this subscription. A denied publish does not.
func (i *interest) noteDenial(err error) bool {
	denied := errors.Is(err, nats.ErrPermissionViolation) && strings.Contains(err.Error(), "Subscription to "+strconv.Quote(i.subject))
	if denied {
		i.denial.Store(&err)
	}
	return denied
}

func (i *interest) subscribe(conn *nats.Conn, receive nats.MsgHandler) (err error) {
	if i.subscription != nil {
		_ = i.subscription.Unsubscribe() // the server has dropped it already
	}
	formerDenial := i.denial.Load()
	i.subscription, err = conn.Subscribe(i.subject, receive)
	if err != nil {
		return err
	}
	err = i.subscription.SetPendingLimits(pendingMessages, pendingBytes)
	if err != nil {
		return err
	}
	formerError := conn.LastError()
	// Once the server has answered, no commit can fall between a rescan and the events.
	err = conn.FlushTimeout(natsTimeout)
	if err != nil {
		return err
	}
	// The error handler is told too, but may not have run yet.
	answer := conn.LastError()
	if errors.Is(answer, formerError) || !i.noteDenial(answer) {
		i.denial.CompareAndSwap(formerDenial, nil)
	}
	return nil
}

// Denied says what the server does not allow that commit events need, or is nil.
// A server that is down denies nothing.
func (n *NATS) Denied() error {
	l := n.link.Load()
	if l == nil {
		refusal := n.refusedLogin.Load()
		if refusal == nil {
			return nil
		}
		return *refusal
	}
	for _, i := range l.interests {
		denial := i.denial.Load()
		if denial != nil {
			return fmt.Errorf("NATS at %s denies the subscription to %s (%w); allow this user to subscribe to %s.commits and below",
				n.public, i.subject, *denial, n.prefix)
		}
	}
	return nil
}

// askAgain renews the subscriptions that are denied.
func (n *NATS) askAgain(l *link) error {
	for _, i := range l.interests {
		if i.denial.Load() == nil {
			continue
		}
		err := i.subscribe(l.conn, n.receive)
		if err != nil {
			return err
		}
		if i.denial.Load() == nil {
			n.logListening(i.subject)
			n.on.Missed()
		}
	}
	return nil
}
