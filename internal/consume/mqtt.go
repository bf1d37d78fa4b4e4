package consume

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"
	"golang.org/x/sync/semaphore"

	"github.com/octrail/octrail/internal/importer"
)

const (
	atLeastOnce         = 1 // MQTT's QoS
	subscriptionRefused = 0x80

	// inboxBytes bounds what is read ahead. A broker bounds only its messages of QoS 1, and need not.
	inboxBytes = 16 << 20

	// gatherFor is the silence that ends a batch. A broker sends only a few messages before
	// it waits for their acknowledgements, so a longer wait would slow the feed.
	gatherFor = 500 * time.Microsecond
)

// An mqttSession is one connection to a persistent session in the broker. The library's
// own reconnection is off: a message's number means something only on the connection that gave it.
type mqttSession struct {
	*consumer
	client paho.Client
	life   context.Context // its cause is why the connection ended
	end    context.CancelCauseFunc

	inbox chan paho.Message
	room  *semaphore.Weighted // bytes, in the inbox

	subscription *paho.SubscribeToken // nil once the broker has answered
	received     []paho.Message       // and not acknowledged, in order
}

func dialMQTT(ctx context.Context, c *consumer) (session, error) {
	o := c.broker.options
	s := &mqttSession{consumer: c, inbox: make(chan paho.Message, batchMessages), room: semaphore.NewWeighted(inboxBytes)}
	s.life, s.end = context.WithCancelCause(context.Background())
	scheme := "mqtt://"
	if o.TLS != nil {
		scheme = "mqtts://"
	}
	s.client = paho.NewClient(paho.NewClientOptions().
		AddBroker(scheme + c.broker.addrs[0]).SetTLSConfig(o.TLS).SetUsername(o.User).SetPassword(o.Password).
		SetProtocolVersion(4). // 3.1.1
		SetClientID(o.ClientID).SetCleanSession(false).SetAutoAckDisabled(true).
		SetConnectTimeout(answerWithin).SetAutoReconnect(false).
		SetDefaultPublishHandler(s.arrive). // what the broker has kept comes before any subscription
		SetConnectionLostHandler(func(_ paho.Client, err error) {
			s.end(fmt.Errorf("connection lost (%w): the broker stopped, or another consumer has client id %s", err, o.ClientID))
		}))
	connection := s.client.Connect().(*paho.ConnectToken)
	select {
	case <-connection.Done():
	case <-ctx.Done():
		s.close()
		return nil, ctx.Err()
	}
	if err := connection.Error(); err != nil {
		s.end(err)
		return nil, s.judge(err)
	}
	if c.hasBegun && !connection.SessionPresent() {
		c.log.say("warning: the broker has forgotten this session, and any messages that it held; turn on its persistence")
	}
	s.subscription = s.client.Subscribe(c.broker.topic, atLeastOnce, nil).(*paho.SubscribeToken)
	return s, nil
}

// judge puts a failure to connect in plain words, and marks it if another session would meet it too.
func (s *mqttSession) judge(err error) error {
	o := s.broker.options
	isDenied := errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword) || errors.Is(err, packets.ErrorRefusedNotAuthorised)
	switch {
	case isDenied && o.User == "":
		return refusal{errors.New("the broker asks for a user and password; pass --broker-user and --broker-password-file")}
	case isDenied:
		return refusal{fmt.Errorf("the broker refuses user %q, or the password", o.User)}
	case errors.Is(err, packets.ErrorRefusedIDRejected):
		return refusal{fmt.Errorf("the broker refuses the client id %q; name another with --client-id", o.ClientID)}
	case errors.Is(err, packets.ErrorRefusedBadProtocolVersion):
		return refusal{errors.New("the broker does not speak MQTT 3.1.1")}
	case strings.Contains(err.Error(), "packet"): // the library has no errors to test for these
		return fmt.Errorf("that port does not speak MQTT (%w)", err)
	}
	return err
}

func weight(m paho.Message) int64 { return int64(min(len(m.Topic())+len(m.Payload()), inboxBytes)) }

// arrive is called by the library, in order. While it waits, the connection is not read.
func (s *mqttSession) arrive(_ paho.Client, m paho.Message) {
	if s.room.Acquire(s.life, weight(m)) != nil {
		return
	}
	select {
	case s.inbox <- m:
	case <-s.life.Done():
	}
}

func (s *mqttSession) receive(ctx context.Context) ([]importer.Message, error) {
	for {
		// The answer is awaited here, since it may be behind more messages than the inbox holds.
		var answered <-chan struct{}
		if s.subscription != nil {
			answered = s.subscription.Done()
		}
		select {
		case m := <-s.inbox:
			return s.gather(m), nil
		case <-answered:
			if err := s.subscribed(); err != nil {
				return nil, err
			}
		case <-s.life.Done():
			if len(s.inbox) == 0 { // those of QoS 0 will not come again
				return nil, context.Cause(s.life)
			}
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (s *mqttSession) subscribed() error {
	answer := s.subscription
	if s.subscription = nil; answer.Error() != nil {
		return answer.Error()
	}
	for _, granted := range answer.Result() { // there is one, under a name that may lack $share
		switch granted {
		case subscriptionRefused:
			return refusal{fmt.Errorf("the broker refuses a subscription to %q", s.broker.topic)}
		case 0:
			s.log.say("warning: the broker grants only QoS 0, so it will not keep messages or send them again")
		}
	}
	s.ready("client", s.broker.options.ClientID)
	return nil
}

// gather makes a batch of a message and those close behind it.
func (s *mqttSession) gather(m paho.Message) (messages []importer.Message) {
	var bytes int64
	defer func() { s.room.Release(bytes) }() // only now, so that the inbox's bound is the batch's too
	for silence := time.NewTimer(gatherFor); ; silence.Reset(gatherFor) {
		bytes += weight(m)
		s.received = append(s.received, m)
		messages = append(messages, importer.Message{Body: m.Payload(), Source: s.broker.source(m.Topic(), nil), Place: m.Topic()})
		if len(messages) == batchMessages {
			return messages
		}
		select {
		case m = <-s.inbox:
		case <-silence.C:
			return messages
		}
	}
}

// acknowledge cannot tell whether the broker has heard; if not, receive finds the connection lost.
func (s *mqttSession) acknowledge() error {
	for _, m := range s.received {
		m.Ack()
	}
	s.received = nil
	return nil
}

func (s *mqttSession) close() {
	s.end(nil)
	s.client.Disconnect(uint(closeWithin.Milliseconds()))
}
