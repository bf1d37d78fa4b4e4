package node

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/node/internal/gossip"
	"github.com/octrail/octrail/node/internal/keys"
	"github.com/octrail/octrail/node/internal/peer"
	"github.com/octrail/octrail/node/internal/peerpb"
)

// presenting returns settings that trust the authority in one directory, and show a node's
// certificate that the one in another has signed, after some changes to it.
func presenting(trusted, signing string, change func(*x509.Certificate)) *tls.Config {
	in := func(name string) string { return filepath.Join(signing, name) }
	own, ca := must(tls.LoadX509KeyPair(in(keys.CertFile), in(keys.KeyFile))), must(tls.LoadX509KeyPair(in(keys.CAFile), in(keys.CAKeyFile)))
	change(own.Leaf)
	own.Certificate = [][]byte{must(x509.CreateCertificate(rand.Reader, own.Leaf, ca.Leaf, own.Leaf.PublicKey, ca.PrivateKey))}
	config := trusting(trusted)
	config.ServerName, config.GetClientCertificate = "localhost", func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &own, nil }
	return config
}

// The callers here are told the cluster's id and the node's addresses, so that only their keys stand in the way.
func TestOnlyANodesCertificateOpensTheCallsBetweenNodes(t *testing.T) {
	g := startGuarded(t)
	ours := func(change func(*x509.Certificate)) *tls.Config { return presenting(g.keys, g.keys, change) }
	bare := trusting(g.keys)
	bare.ServerName = "localhost"
	const node = "a node's"
	group, _ := g.view().Group(1)
	for who, config := range map[string]*tls.Config{
		node:                  ours(func(*x509.Certificate) {}),
		"no TLS":              nil,
		"no certificate":      bare,
		"another authority's": presenting(g.keys, newKeys(t), func(*x509.Certificate) {}),
		"a client's":          ours(func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} }),
		"a web server's":      ours(func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth} }),
		"a person's":          ours(func(c *x509.Certificate) { c.ExtKeyUsage, c.DNSNames, c.IPAddresses = nil, nil, nil }),
		"a public one":        ours(func(c *x509.Certificate) { c.Policies = []x509.OID{must(x509.ParseOID("2.23.140.1.2.1"))} }),
		"an expired one":      ours(func(c *x509.Certificate) { c.NotAfter = c.NotBefore }),
	} {
		want := func(what string, err error) {
			t.Helper()
			if (err == nil) != (who == node) {
				t.Errorf("%s with %s: got %v", what, who, err)
			}
		}
		network := peer.New(*g.clusterID.Load(), func(string) string { return g.self.PeerAddr })
		network.TLS = config
		catalog, replica := g.self.CatalogID(), group.Replicas[0].ID()
		for _, address := range []string{peer.Address(g.id, "calls"), catalog, catalog + "/files", replica, replica + "/files"} {
			conn, err := network.Dial(t.Context(), address)
			if want(address, err); err == nil {
				check(t, conn.Close())
			}
		}
		security := insecure.NewCredentials()
		if config != nil {
			security = credentials.NewTLS(config)
		}
		conn := must(grpc.NewClient("passthrough:///"+g.Addr(), grpc.WithTransportCredentials(security), grpc.WithNoProxy()))
		_, err := peerpb.NewDiscoveryServiceClient(conn).Hello(t.Context(), new(peerpb.HelloRequest))
		want("the greeting", err)
		check(t, conn.Close())
	}
}

func TestOnlyTheClustersKeyOpensItsGossip(t *testing.T) {
	g := startGuarded(t)
	for who, key := range map[string][]byte{
		"plain": nil, "keyless": {}, "wrong": must(keys.LoadGossipKey(filepath.Join(newKeys(t), keys.GossipKeyFile))), "right": g.gossipKey,
	} {
		loopback := net.IPv4(127, 0, 0, 1)
		other := must(gossip.Start(gossip.Options{
			Cluster: *g.clusterID.Load(), Node: who, PeerAddr: "127.0.0.1:0", Bind: &net.TCPAddr{IP: loopback}, Advertise: loopback,
			Encrypt: key != nil, Key: key, OnChange: func(string, bool) {},
		}))
		if err := other.Join(g.self.GossipAddr); (err == nil) != (who == "right") || err != nil && slices.Contains(g.up(), who) {
			t.Errorf("%s: got %v, and the node hears %v", who, err, g.up())
		}
		check(t, other.Close())
	}
}

// untilLogged ends a context once a log has some text.
type untilLogged struct {
	text string
	end  context.CancelCauseFunc
}

func (u untilLogged) Write(line []byte) (int, error) {
	if strings.Contains(string(line), u.text) {
		u.end(fmt.Errorf("%s", line))
	}
	return len(line), nil
}

func TestANodeWithoutTheKeysCannotJoinAndSaysWhy(t *testing.T) {
	g := startGuarded(t)
	otherGossip := withKeys(member("d", g.testNode), g.keys)
	otherGossip.GossipKey = filepath.Join(newKeys(t), keys.GossipKeyFile)
	var trying sync.WaitGroup
	for why, c := range map[string]Config{
		"needs the cluster's --tls-cert":  member("b", g.testNode),
		"certificates from one authority": withKeys(member("c", g.testNode), newKeys(t)),
		"the same --gossip-key":           otherGossip,
	} {
		trying.Go(func() {
			ctx, end := context.WithCancelCause(t.Context())
			defer time.AfterFunc(time.Minute, func() { end(nil) }).Stop()
			c.Dir, c.Logger = "data", slog.New(slog.NewTextHandler(untilLogged{why, end}, nil))
			n, err := start(ctx, c, memfs.New())
			if err == nil {
				t.Errorf("%s has joined, and closes with %v", c.Name, n.Close())
			} else if !strings.Contains(fmt.Sprint(context.Cause(ctx)), why) {
				t.Errorf("%s never said %q: %v", c.Name, why, err)
			}
		})
	}
	if trying.Wait(); len(g.view().Nodes) != 1 {
		t.Errorf("the cluster is %+v", g.view().Nodes)
	}
}

func TestNewCertificatesAreUsedWithoutARestart(t *testing.T) {
	g, next := startGuarded(t), newKeys(t)
	handshakes := func(dir string) error {
		for _, addr := range []string{g.Addr(), g.HTTPAddr(), g.self.PeerAddr} {
			config := presenting(dir, dir, func(*x509.Certificate) {})
			config.NextProtos = []string{"h2", "http/1.1"}
			conn, err := tls.Dial("tcp", addr, config)
			if err != nil {
				return err
			}
			_ = conn.Close() // the node may have hung up
		}
		stranger := &Node{tls: must(keys.LoadTLS(filepath.Join(dir, keys.CertFile), filepath.Join(dir, keys.KeyFile), filepath.Join(dir, keys.CAFile)))}
		return stranger.greet(t.Context(), g.Addr()).err
	}
	replace := func(name string) {
		check(t, os.WriteFile(filepath.Join(g.keys, name), must(os.ReadFile(filepath.Join(next, name))), 0o600))
	}
	old := t.TempDir()
	check(t, os.CopyFS(old, os.DirFS(g.keys)))

	replace(keys.CertFile)
	if _, err := g.tls.Reload(); !strings.Contains(fmt.Sprint(err), "not a certificate and its key") {
		t.Errorf("half a pair: got %v", err)
	}
	check(t, handshakes(old))

	replace(keys.KeyFile)
	replace(keys.CAFile)
	eventually(t, func() error { return handshakes(next) })
	if handshakes(old) == nil {
		t.Error("the old authority is still in use")
	}
}
