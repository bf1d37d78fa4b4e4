package e2e

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/query"
)

// consuming is a running `octrail consume`, which writes to the stream "fleet".
type consuming struct {
	t   *testing.T
	cmd *exec.Cmd
	log string // the path of its standard error
}

// consume returns once the command says that it has begun.
func (s *store) consume(b broker, flags ...string) *consuming {
	s.t.Helper()
	args := slices.Concat([]string{"consume", "fleet", b.url(), "--addr", s.server.Addr}, b.idFlags(), flags)
	log, err := os.CreateTemp(s.t.TempDir(), "")
	must(s.t, err)
	defer log.Close()
	c := &consuming{s.t, exec.Command(binary, args...), log.Name()}
	c.cmd.Stderr = log
	must(s.t, c.cmd.Start())
	s.t.Cleanup(func() {
		if c.kill(); s.t.Failed() {
			s.t.Logf("a consumer said:\n%s", c.said())
		}
	})
	c.await("consuming ")
	return c
}

func (c *consuming) said() string {
	text, err := os.ReadFile(c.log)
	must(c.t, err)
	return string(text)
}

func (c *consuming) await(text string) {
	c.t.Helper()
	eventually(c.t, func() error {
		if !strings.Contains(c.said(), text) {
			return fmt.Errorf("the consumer has not said %q", text)
		}
		return nil
	})
}

func (c *consuming) kill() {
	_, _ = c.cmd.Process.Kill(), c.cmd.Wait() // it may have exited
}

// stop wants a clean exit on SIGTERM, and some words in what was said.
func (c *consuming) stop(want string) {
	c.t.Helper()
	must(c.t, c.cmd.Process.Signal(syscall.SIGTERM))
	defer time.AfterFunc(commandLimit, func() { _ = c.cmd.Process.Kill() }).Stop()
	if err := c.cmd.Wait(); err != nil || !strings.Contains(c.said(), want) {
		c.t.Fatalf("the consumer exited with %v, and should have said %q", err, want)
	}
}

// reports returns the messages from one number up to another, each with a point of its own.
func reports(from, to int) (messages []message) {
	for n := from; n < to; n++ {
		messages = append(messages, message{"bus" + strconv.Itoa(n%16), fmt.Sprintf(`{"time":%d,"lon":1,"lat":2,"n":%d}`, 1704067200+n, n)})
	}
	return messages
}

// awaitPoints returns how many points there are, once there are at least so many.
func awaitPoints(t *testing.T, c *client.Client, least int) (points int) {
	t.Helper()
	eventually(t, func() error {
		count, _, err := c.Count(t.Context(), "fleet", query.Selection{}, client.ReadOptions{})
		if points = int(count); err == nil && points < least {
			return fmt.Errorf("%d points, not %d", points, least)
		}
		return err
	})
	return points
}

// wantReports waits for the stream to hold the first so many reports, and nothing else.
func (s *store) wantReports(count int) {
	s.t.Helper()
	c := s.connect()
	defer c.Close()
	awaitPoints(s.t, c, count)
	var want strings.Builder
	want.WriteString("id,time,lon,lat,n\n")
	for n := range count {
		fmt.Fprintf(&want, "bus%d,%s,1,2,%d\n", n%16, time.Unix(1704067200+int64(n), 0).UTC().Format(time.RFC3339), n)
	}
	s.wantOutput(want.String(), "query", "fleet", "--order", "time")
}

func TestAConsumerKilledTwentyTimesStoresEveryMessageOnce(t *testing.T) {
	t.Parallel()
	eachBroker(t, "", func(t *testing.T, b broker) {
		s := newStore(t).start()
		c := s.connect()
		defer c.Close()
		const kills, step = 20, 200
		for i := range kills {
			// As a static member, Kafka's consumer need not wait for its dead self to time out.
			consumer := s.consume(b, "--client-id", "only")
			b.publish(reports(i*step, i*step+step/2)...)
			awaitPoints(t, c, i*step+1)
			b.publish(reports(i*step+step/2, (i+1)*step)...)
			consumer.kill() // with those on their way
		}
		consumer := s.consume(b, "--client-id", "only")
		s.wantReports(kills * step)
		consumer.stop(" 0 rejected")
	})
}

func TestAConsumerOutlastsItsBrokerAndItsServer(t *testing.T) {
	t.Parallel()
	eachBroker(t, "", func(t *testing.T, b broker) {
		s := newStore(t, "--listen", "127.0.0.1:"+strconv.Itoa(freePort(t)),
			"--http", "127.0.0.1:0", "--peer", "127.0.0.1:0", "--gossip", "127.0.0.1:0").start()
		consumer := s.consume(b, "--client-id", "only")
		s.kill()
		b.publish(reports(0, 50)...)
		consumer.await("still trying")
		s.start().wantReports(50)

		b.stop()
		consumer.await("reconnecting")
		b.start()
		b.publish(reports(50, 100)...)
		s.wantReports(100)
		consumer.stop(" 0 rejected")
	})
}

func TestTheBrokerKeepsWhatWasNotStored(t *testing.T) {
	t.Parallel()
	eachBroker(t, "", func(t *testing.T, b broker) {
		s := newStore(t).start()
		consumer := s.consume(b)
		s.kill()
		b.publish(reports(0, 50)...)
		consumer.await("JSON records")
		consumer.stop("read 0 rows")

		s.start().run("", append([]string{"consume", "fleet", b.url(), "--time", "when"}, b.idFlags()...)...).wantRefusal(t, "--time")
		consumer = s.consume(b)
		s.wantReports(50)
		consumer.stop(" 50 written")
	})
}

func TestBadMessagesAreKeptOnceAndBlockNothing(t *testing.T) {
	t.Parallel()
	eachBroker(t, "", func(t *testing.T, b broker) {
		s, rejects := newStore(t).start(), filepath.Join(t.TempDir(), "rejects")
		bad := []string{`{"lon":1,"lat":2}`, "\x1b[2Jwords", "\xff", "", `{"time":`, `{"time":4102444800,"lon":1,"lat":2}`}
		consumer := s.consume(b, "--rejects", rejects)
		b.publish(message{"bus0", bad[0]})
		consumer.await("waiting for a message that can be mapped")
		for _, body := range bad[1:] {
			b.publish(message{"bus0", body})
		}
		b.publish(reports(0, 20)...)
		s.wantReports(20)
		consumer.stop("20 written, 6 rejected")
		if strings.Contains(consumer.said(), "\x1b") {
			t.Error("a message has reached the terminal as it is")
		}

		consumer = s.consume(b, "--rejects", rejects)
		b.publish(append([]message{{"bus4", "{later"}}, reports(20, 21)...)...)
		s.wantReports(21)
		consumer.stop("1 written, 1 rejected")
		kept, err := os.ReadFile(rejects)
		must(t, err)
		for _, row := range []string{bad[0], bad[1], bad[4], bad[5], "{later"} {
			if strings.Count(string(kept), "\n"+row+"\n") != 1 {
				t.Errorf("%q is not once in\n%s", row, kept)
			}
		}
	})
}

func TestConsumersOfOneGroupShareATopic(t *testing.T) {
	t.Parallel()
	k, s := newKafka(t, ""), newStore(t).start()
	first := s.consume(k)
	k.publish(reports(0, 100)...)
	s.wantReports(100)
	second := s.consume(k)
	must(t, s.server.Signal(syscall.SIGSTOP)) // so that the rebalance finds a batch in flight
	k.publish(reports(100, 200)...)
	ctx, cancel := context.WithTimeout(t.Context(), commandLimit)
	defer cancel()
	_, err := k.cluster.WaitGroupInfo(ctx, "octrail-fleet-fleet", func(g *kfake.GroupInfo) bool { return g != nil && len(g.Members) == 2 })
	must(t, err)
	must(t, s.server.Signal(syscall.SIGCONT))
	s.wantReports(200)
	first.stop("")
	k.publish(reports(200, 300)...)
	s.wantReports(300)
	second.stop("")

	var total int
	for _, consumer := range []*consuming{first, second} {
		var read int
		_, summary, _ := strings.Cut(consumer.said(), "\nread ")
		_, err := fmt.Sscan(summary, &read)
		must(t, err)
		total += read
	}
	if total >= 400 { // a commit that meets the rebalance may leave part of its batch to be read again
		t.Errorf("the two have read %d messages of 300", total)
	}
}

func TestConsumeLogsInOverTLSOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	keys := t.TempDir()
	if o := octrail(t, "", "admin", "keygen", keys, "127.0.0.1"); o.status != 0 {
		t.Fatal(o)
	}
	in := func(name string) string { return filepath.Join(keys, name) }
	must(t, os.WriteFile(in("right"), []byte(brokerPassword+"\n"), 0o600))
	must(t, os.WriteFile(in("wrong"), []byte("not-5esame"), 0o600))
	eachBroker(t, keys, func(t *testing.T, b broker) {
		s := newStore(t).start()
		user := []string{"--broker-user", brokerUser, "--broker-password-file", in("right")}
		all := slices.Concat(user, []string{"--broker-ca", in("ca.pem"), "--broker-cert", in("node.pem"), "--broker-key", in("node.key")})
		refused := func(want, url string, flags ...string) {
			t.Helper()
			o := s.run("", append([]string{"consume", "fleet", url}, flags...)...)
			if o.wantRefusal(t, want); strings.Contains(o.stderr, "5esame") {
				t.Errorf("the password is in %v", o)
			}
		}
		s.consume(b, all...).stop("read 0 rows")
		refused("password", b.url(), append(all, "--broker-password-file", in("wrong"))...)
		refused("password", strings.Replace(b.url(), "://", "://reader:not-5esame@", 1), all...)
		refused("--broker-ca", strings.Replace(b.url(), "://", "s://", 1), user...)
		refused("TLS", b.url(), user...)
		if _, isKafka := b.(*kafka); isKafka {
			s.consume(b, append(all, "--broker-sasl", "scram-sha-256")...).stop("read 0 rows")
			refused(`there is no topic "fleets"`, b.url()+"s", append(all, "--broker-sasl", "scram-sha-512")...)
		}
		b.stop()
		refused("connection refused", b.url(), all...)
	})
}
