package e2e

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/child"
	"github.com/octrail/octrail/query"
)

// secured is three nodes with all of TLS, a gossip key and tokens, from a settings file.
type secured struct {
	*cluster
	keys, admin string
	trust       *tls.Config
}

func newSecured(t *testing.T) *secured {
	s := &secured{keys: t.TempDir(), trust: &tls.Config{RootCAs: x509.NewCertPool()}}
	if o := octrail(t, "", "admin", "keygen", s.keys, "127.0.0.1"); o.status != 0 {
		t.Fatal(o)
	}
	s.trust.RootCAs.AppendCertsFromPEM([]byte(s.read(t, "ca.pem")))
	settings := []byte("auth = true\n")
	for key, name := range map[string]string{"tls-cert": "node.pem", "tls-key": "node.key", "tls-ca": "ca.pem", "gossip-key": "gossip.key"} {
		settings = fmt.Appendf(settings, "%s = %q\n", key, filepath.Join(s.keys, name))
	}
	flags := []string{"--config", filepath.Join(s.keys, "octrail.toml")}
	must(t, os.WriteFile(flags[1], settings, 0o600))
	started, err := child.ServeSecuredCluster(t.Context(), binary, t.TempDir(), s.trust, flags, flags, flags)
	must(t, err)
	s.cluster, s.admin = own(t, started), started.AdminToken()
	return s
}

func (s *secured) read(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join(s.keys, name))
	must(t, err)
	return string(text)
}

func (s *secured) as(token string, addrs ...string) *client.Client {
	c, err := client.New(client.Config{Addrs: addrs, TLS: s.trust, Token: token})
	must(s.t, err)
	s.t.Cleanup(func() { must(s.t, c.Close()) })
	return c
}

func (s *secured) runAs(token string, args ...string) outcome {
	return s.run("", append(args, "--tls-ca", filepath.Join(s.keys, "ca.pem"), "--token", token)...)
}

func (s *secured) create(args ...string) (secret string) {
	o := s.runAs(s.admin, append([]string{"admin", "token", "create"}, args...)...)
	if o.status != 0 {
		s.t.Fatal(o)
	}
	return strings.TrimSpace(o.stdout)
}

// One cluster serves all these, since starting it is most of their time.
func TestASecuredCluster(t *testing.T) {
	s := newSecured(t)
	var f feed
	must(t, f.writeThrough(t.Context(), s.as(s.admin, s.Addrs()...), 1, nil))
	s.checkRefusals()
	secrets := s.checkTokensEnd()
	s.checkSecretsAreKept(append(secrets, s.admin))
	s.checkRollingRestart(&f)
	for node := range s.Nodes {
		if _, err := os.Stat(filepath.Join(s.Dir(node), "admin.token")); err == nil {
			t.Errorf("%s has written another admin token", s.Name(node))
		}
	}
}

func (s *secured) checkRefusals() {
	reader, other := s.create("reader", "--scope", "read", "--stream", "bus-*"), s.t.TempDir()
	s.runAs("", "stream", "list").wantRefusal(s.t, "--token")
	s.runAs(reader, "query", "feed").wantRefusal(s.t, "only for bus-*")
	s.runAs(reader, "admin", "token", "list").wantRefusal(s.t, "needs the admin scope")
	s.run("", "stream", "list").wantRefusal(s.t, "--tls-ca")
	octrail(s.t, "", "admin", "keygen", other, "127.0.0.1")
	s.run("", "stream", "list", "--tls-ca", filepath.Join(other, "ca.pem")).wantRefusal(s.t, "cannot trust")
	if o := s.runAs(s.admin, "admin", "token", "list", "--json"); !strings.Contains(o.stdout, `{"name":"reader","scopes":["read"],"streams":["bus-*"]`) ||
		strings.Contains(o.stdout, "oct_") {
		s.t.Error(o)
	}
}

// checkTokensEnd opens a watch and a writer on every node, with one token that is then revoked and one that expires.
func (s *secured) checkTokensEnd() (secrets []string) {
	ctx, cancel := context.WithTimeout(s.t.Context(), commandLimit)
	defer cancel()
	var begun, ended sync.WaitGroup
	use := func(token, why string) {
		secrets = append(secrets, token)
		want := func(err error) {
			if !errors.Is(err, client.ErrUnauthenticated) || !strings.Contains(err.Error(), why) {
				s.t.Errorf("got %v, want %q", err, why)
			}
		}
		for _, addr := range s.Addrs() {
			c := s.as(token, addr)
			begun.Add(2)
			ended.Go(func() {
				begin := sync.OnceFunc(begun.Done)
				for _, err := range c.Watch(ctx, "feed", query.Selection{IDs: []string{"silent"}}, client.WatchOptions{}) {
					if begin(); err != nil {
						want(err)
					}
				}
			})
			ended.Go(func() {
				w, begin := c.NewWriter(ctx, "feed", client.WriterOptions{}), sync.OnceFunc(begun.Done)
				for err := error(nil); err == nil; begin() {
					err = errors.Join(w.WriteBatch(new(feed).next(0, 1), nil), w.Flush())
				}
				want(w.Close())
			})
		}
	}
	use(s.create("brief", "--scope", "read,write", "--rate", "10", "--expires", "2s"), "expired")
	use(s.create("leaked", "--scope", "read,write", "--rate", "10"), "revoked")
	begun.Wait()
	if o := s.runAs(s.admin, "admin", "token", "revoke", "leaked"); o.status != 0 {
		s.t.Error(o)
	}
	ended.Wait()
	return secrets
}

// checkSecretsAreKept moves the first token away, as an operator does, and then looks for secrets in all logs and files.
func (s *secured) checkSecretsAreKept(secrets []string) {
	path := filepath.Join(s.Dir(0), "admin.token")
	info, err := os.Stat(path)
	if must(s.t, errors.Join(err, os.Remove(path))); info.Mode().Perm() != 0o600 {
		s.t.Errorf("the first token's file is %v", info.Mode())
	}
	secrets = append(secrets, strings.TrimSpace(s.read(s.t, "gossip.key")), strings.Split(s.read(s.t, "node.key"), "\n")[2])
	search := func(where string, text []byte) {
		for _, secret := range secrets {
			if bytes.Contains(text, []byte(secret)) {
				s.t.Errorf("%s holds the secret %s", where, secret)
			}
		}
	}
	for node, server := range s.Nodes {
		search("the log of "+s.Name(node), []byte(server.Log()))
		must(s.t, filepath.WalkDir(s.Dir(node), func(path string, _ fs.DirEntry, _ error) error {
			text, _ := os.ReadFile(path) // a directory, or a file that has just gone
			search(path, text)
			return nil
		}))
	}
}

// checkRollingRestart keeps a writer, queries and a watch going, on one client, while each node is restarted.
func (s *secured) checkRollingRestart(f *feed) {
	const batchRows, pace = 50, 20 * time.Millisecond
	c := s.as(s.admin, s.Addrs()...)
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*commandLimit)
	defer cancel()
	var load sync.WaitGroup
	var acked, watched atomic.Int64 // the points numbered below these
	var isOver atomic.Bool
	acked.Store(f.acked)
	watched.Store(f.acked)
	keep := func(what string, step func() error) {
		load.Go(func() {
			for ; !isOver.Load(); time.Sleep(pace) {
				if err := step(); err != nil {
					s.t.Errorf("%s: %v", what, err)
					return
				}
			}
		})
	}
	defer s.follow(ctx, c, &watched)()
	w := c.NewWriter(ctx, "feed", client.WriterOptions{})
	keep("a write", func() error {
		return w.WriteBatch(f.next(f.sent, batchRows), func(ack client.Ack) { acked.Add(int64(ack.Written)) })
	})
	keep("a count", func() error {
		least := acked.Load()
		count, _, err := c.Count(ctx, "feed", query.Selection{}, client.ReadOptions{})
		if err == nil && count < least {
			err = fmt.Errorf("%d points, after %d were acknowledged", count, least)
		}
		return err
	})
	keep("a query", func() error {
		points, err := collect(ctx, c, "feed", query.Selection{IDs: []string{"1"}}, client.QueryOptions{})
		if err == nil && len(points) == 0 {
			err = errors.New("no points")
		}
		return err
	})
	var err error
	for node := 0; node < len(s.Nodes) && err == nil; node++ {
		if err = s.Restart(s.t.Context(), node); err == nil {
			_, err = s.AwaitHealthy(ctx)
		}
	}
	isOver.Store(true)
	load.Wait()
	must(s.t, errors.Join(err, w.Close()))
	f.acked = acked.Load()
	must(s.t, f.check(ctx, c))
	eventually(s.t, func() error {
		if f.acked != f.sent || watched.Load() != f.sent {
			return fmt.Errorf("of %d points, %d were acknowledged and %d watched", f.sent, f.acked, watched.Load())
		}
		return nil
	})
}

// follow returns once a watch has begun, which raises next past each number that it has seen.
func (s *secured) follow(ctx context.Context, c *client.Client, next *atomic.Int64) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching, begun sync.WaitGroup
	begun.Add(1)
	watching.Go(func() {
		seen, begin := make(map[int64]bool), sync.OnceFunc(begun.Done)
		for update, err := range c.Watch(ctx, "feed", query.Selection{}, client.WatchOptions{}) {
			if begin(); err != nil {
				if ctx.Err() == nil {
					s.t.Errorf("the watch: %v", err)
				}
				return
			}
			for row := range update.Points.Len() {
				seen[update.Points.Attr("n").Value(row).Int()] = true
			}
			for seen[next.Load()] {
				next.Add(1)
			}
		}
	})
	begun.Wait()
	return func() {
		cancel()
		watching.Wait()
	}
}
