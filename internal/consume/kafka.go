package consume

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/octrail/octrail/internal/importer"
)

const (
	// fetchBytes bounds what is read ahead from each broker.
	fetchBytes = 4 << 20

	// A member that is killed keeps its partitions for memberTimeout. Brokers refuse less than 6 s.
	memberTimeout  = 10 * time.Second
	heartbeatEvery = time.Second

	// quietFor is how long a topic may be silent before we ask whether its brokers
	// are there. The library would wait for them without a word.
	quietFor = 3 * time.Second
)

// A kafkaSession is a member of a consumer group. From receive until the next
// receive it holds off rebalances, so a partition moves only between batches,
// with its offset committed.
type kafkaSession struct {
	*consumer
	client *kgo.Client
	abort  context.CancelFunc // ends all of the client's requests
}

// mechanism returns nil if options name none that is known.
func mechanism(o Options) sasl.Mechanism {
	switch strings.ToLower(o.SASL) {
	case "", "plain":
		return plain.Auth{User: o.User, Pass: o.Password}.AsMechanism()
	case "scram-sha-256":
		return scram.Auth{User: o.User, Pass: o.Password}.AsSha256Mechanism()
	case "scram-sha-512":
		return scram.Auth{User: o.User, Pass: o.Password}.AsSha512Mechanism()
	}
	return nil
}

func dialKafka(ctx context.Context, c *consumer) (session, error) {
	o := c.broker.options
	life, abort := context.WithCancel(context.WithoutCancel(ctx)) // the last commit comes after ctx has ended
	options := []kgo.Opt{
		kgo.WithContext(life),
		kgo.SeedBrokers(c.broker.addrs...),
		kgo.ClientID("octrail"),
		kgo.DisableClientMetrics(),
		kgo.ConsumeTopics(c.broker.topic),
		kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()),
		kgo.FetchMaxBytes(fetchBytes),
		kgo.ConsumerGroup(o.Group),
		kgo.SessionTimeout(memberTimeout),
		kgo.HeartbeatInterval(heartbeatEvery),
		kgo.DisableAutoCommit(),
		kgo.BlockRebalanceOnPoll(),
	}
	if o.ClientID != "" {
		options = append(options, kgo.ClientID(o.ClientID), kgo.InstanceID(o.ClientID))
	}
	if o.TLS != nil {
		options = append(options, kgo.DialTLSConfig(o.TLS))
	}
	if o.User != "" {
		options = append(options, kgo.SASL(mechanism(o)))
	}
	client, err := kgo.NewClient(options...)
	if err != nil {
		abort()
		return nil, refusal{err}
	}
	s := &kafkaSession{c, client, abort}
	if err := s.findTopic(ctx); err != nil {
		s.close()
		return nil, s.judge(err)
	}
	c.ready("group", o.Group)
	return s, nil
}

func (s *kafkaSession) findTopic(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	if err := s.client.Ping(ctx); err != nil { // which, unlike a request, is tried only once
		return err
	}
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &s.broker.topic}}
	response, err := request.RequestWith(ctx, s.client)
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil && !errors.Is(err, kerr.LeaderNotAvailable) {
			return err
		}
	}
	return nil
}

func (s *kafkaSession) receive(ctx context.Context) (messages []importer.Message, _ error) {
	for messages == nil {
		s.client.AllowRebalance()
		poll, cancel := context.WithTimeout(ctx, quietFor)
		fetches := s.client.PollRecords(poll, batchMessages)
		cancel()
		for _, f := range fetches.Errors() {
			err := f.Err
			if _, isLoss := errors.AsType[*kgo.ErrDataLoss](err); isLoss { // the client has gone back by itself
				s.log.say("warning: %v", err)
				continue
			}
			if errors.Is(err, context.DeadlineExceeded) {
				err = s.findTopic(ctx)
			}
			if err != nil {
				return nil, s.judge(err)
			}
		}
		fetches.EachRecord(func(r *kgo.Record) {
			place := "partition " + strconv.Itoa(int(r.Partition)) + " offset " + strconv.FormatInt(r.Offset, 10)
			messages = append(messages, importer.Message{Body: r.Value, Source: s.broker.source(r.Topic, r.Key), Place: place})
		})
	}
	return messages, nil
}

func (s *kafkaSession) acknowledge() error {
	ctx, cancel := context.WithTimeout(context.Background(), answerWithin)
	defer cancel()
	err := s.client.CommitUncommittedOffsets(ctx)
	if errors.Is(err, kerr.RebalanceInProgress) { // the next commit covers these, or their next owner reads them again
		return nil
	}
	return s.judge(err)
}

// judge puts an error in plain words, and marks it if another session would meet it too.
func (s *kafkaSession) judge(err error) error {
	o := s.broker.options
	_, isTooLarge := errors.AsType[*kgo.ErrDecompressTooLarge](err)
	switch {
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		return refusal{fmt.Errorf("the broker refuses the password of user %q; check it, and --broker-sasl", o.User)}
	case errors.Is(err, kerr.UnsupportedSaslMechanism), errors.Is(err, kerr.IllegalSaslState):
		return refusal{fmt.Errorf("%w; check --broker-sasl, and whether this port asks for a user", err)}
	case errors.Is(err, kerr.TopicAuthorizationFailed):
		return refusal{fmt.Errorf("no permission to read topic %q", s.broker.topic)}
	case errors.Is(err, kerr.GroupAuthorizationFailed):
		return refusal{fmt.Errorf("no permission to use group %q; name another with --group", o.Group)}
	case errors.Is(err, kerr.FencedInstanceID):
		return refusal{fmt.Errorf("another consumer has taken --client-id %q", o.ClientID)}
	case errors.Is(err, kerr.InconsistentGroupProtocol):
		return refusal{fmt.Errorf("consumers of another kind are using group %q; name another with --group", o.Group)}
	case isTooLarge, errors.Is(err, kerr.InvalidSessionTimeout), errors.Is(err, kerr.InvalidGroupID):
		return refusal{err}
	case errors.Is(err, kerr.UnknownTopicOrPartition): // no refusal, since a broker that is starting says so too
		return fmt.Errorf("there is no topic %q", s.broker.topic)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("no answer within %v", answerWithin)
	}
	return err
}

// close leaves the group, if that is quick, so that the others need not wait for memberTimeout.
func (s *kafkaSession) close() {
	defer s.abort()
	defer time.AfterFunc(closeWithin, s.abort).Stop()
	s.client.CloseAllowingRebalance()
}
