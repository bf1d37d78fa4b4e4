package consume

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/octrail/octrail/internal/importer"
	"github.com/octrail/octrail/internal/wait"
)

const (
	// batchMessages bounds a batch, and so what is read twice after a crash.
	batchMessages = 10_000

	// A broker has answerWithin to answer a request, and closeWithin once we are leaving.
	answerWithin = 10 * time.Second
	closeWithin  = 2 * time.Second

	// The pause before another connection doubles from the first to the longest.
	firstPause   = 100 * time.Millisecond
	longestPause = 5 * time.Second
)

// A session is one connection to a broker. After an error it is only to be closed.
type session interface {
	// receive waits for some messages.
	receive(ctx context.Context) ([]importer.Message, error)

	// acknowledge tells the broker that every message received so far is done.
	acknowledge() error

	close()
}

// A refusal is an answer from a broker that it would give again.
type refusal struct{ error }

// A consumer is the state that outlives a session.
type consumer struct {
	broker *Broker
	feed   *importer.Feed
	log    *journal

	hasBegun bool // some session has, so the URL and the flags are right
}

// Run writes a topic's messages to a feed until ctx ends, which is not an error,
// and tells log how that goes. A batch that has begun is finished first; to give
// it up, make the feed's Writer fail.
//
// Once Run has reached the topic, it outlasts any loss of the broker. It fails if
// the broker refuses it, or if the feed fails.
func Run(ctx context.Context, b *Broker, feed *importer.Feed, log io.Writer) error {
	c := &consumer{broker: b, feed: feed, log: newJournal(log)}
	defer c.log.close()
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		lost, err := c.runSession(ctx)
		if err != nil || ctx.Err() != nil {
			return err
		}
		lost = fmt.Errorf("%s: %w", b, lost)
		if _, isRefusal := errors.AsType[refusal](lost); isRefusal || !c.hasBegun {
			return c.explain(lost)
		}
		c.log.say("reconnecting: %v", lost)
		if time.Since(began) > longestPause {
			pause = firstPause
		}
		if !wait.For(ctx, pause/2+rand.N(pause/2)) {
			return nil
		}
	}
}

// runSession returns why the session was lost, or else why the feed failed.
func (c *consumer) runSession(ctx context.Context) (lost, failed error) {
	dial := dialMQTT
	if c.broker.protocol == kafka {
		dial = dialKafka
	}
	s, err := dial(ctx, c)
	if err != nil {
		return err, nil
	}
	defer s.close()
	c.hasBegun = true
	for ctx.Err() == nil {
		messages, err := s.receive(ctx)
		if err != nil {
			return err, nil
		}
		rejected, err := c.feed.Write(messages)
		if errors.Is(err, importer.ErrHeld) {
			c.log.say("%v", err)
			continue
		} else if err != nil {
			return nil, err
		}
		c.log.count(c.feed.Written(), rejected)
		if err := s.acknowledge(); err != nil {
			return err, nil
		}
	}
	return ctx.Err(), nil
}

// ready is called by a session once the broker has accepted its topic.
func (c *consumer) ready(role, name string) {
	c.log.say("consuming %s/%s as %s %s", c.broker, c.broker.topic, role, name)
}

// explain adds the likely cure to an error that ends the run.
func (c *consumer) explain(err error) error {
	_, isUntrusted := errors.AsType[*tls.CertificateVerificationError](err)
	switch {
	case isUntrusted:
		return fmt.Errorf("%w; check --broker-ca and the host's name", err)
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF), errors.Is(err, syscall.ECONNRESET):
		return fmt.Errorf("%w; the broker hung up: check the port, whether it has TLS (%ss://), and the user and password", err, c.broker.protocol)
	}
	return err
}
