package node

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/node/internal/keys"
	"github.com/octrail/octrail/point"
	pb "github.com/octrail/octrail/proto/octrail/v1"
	"github.com/octrail/octrail/query"
)

// withKeys gives a node the files that GenerateKeys has made in dir.
func withKeys(c Config, dir string) Config {
	c.TLSCert, c.TLSKey, c.TLSCA = filepath.Join(dir, keys.CertFile), filepath.Join(dir, keys.KeyFile), filepath.Join(dir, keys.CAFile)
	c.GossipKey = filepath.Join(dir, keys.GossipKeyFile)
	return c
}

func newKeys(t *testing.T) (dir string) {
	dir = t.TempDir()
	must(GenerateKeys(dir, nil))
	return dir
}

func trusting(dir string) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool()}
	config.RootCAs.AppendCertsFromPEM(must(os.ReadFile(filepath.Join(dir, keys.CAFile))))
	return config
}

func adminToken(fsys vfs.FS) string {
	secret, _ := vfs.ReadFile(fsys, filepath.Join("data", adminTokenFile))
	return strings.TrimSpace(string(secret))
}

func (n *testNode) as(t *testing.T, token string) *client.Client {
	c := must(client.New(client.Config{Dial: n.Dial, Token: token}))
	t.Cleanup(func() { check(t, c.Close()) })
	return c
}

func wantKind(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(fmt.Sprint(err), text) {
		t.Errorf("got %v, want %v with %q", err, kind, text)
	}
}

// guarded is a node with TLS and tokens, and the streams "mine" and "secret".
type guarded struct {
	*testNode
	t     *testing.T
	keys  string
	admin *client.Client
	made  int
}

func startGuarded(t *testing.T) *guarded {
	g, fsys := &guarded{t: t, keys: newKeys(t)}, memfs.New()
	c := withKeys(member("a"), g.keys)
	c.Auth = true
	g.testNode = startOn(t, fsys, c)
	g.admin = g.as(t, adminToken(fsys))
	for _, stream := range []string{"mine", "secret"} {
		must(g.admin.Write(t.Context(), stream, point.Point{ID: "a", Time: time.Unix(1e9, 0)}))
	}
	return g
}

func (g *guarded) issue(grant client.Grant, lifetime time.Duration) (name, secret string) {
	g.made++
	token, secret, err := g.admin.CreateToken(g.ctx, fmt.Sprint("t", g.made), grant, lifetime)
	check(g.t, err)
	return token.Name, secret
}

func (g *guarded) token(scopes string, streams ...string) string {
	_, secret := g.issue(client.Grant{Scopes: strings.Split(scopes, ","), Streams: streams}, 0)
	return secret
}

// worthless returns what must be refused as no token at all.
func (g *guarded) worthless() map[string]string {
	all := client.Grant{Scopes: []string{"admin"}}
	name, revoked := g.issue(all, 0)
	must(g.as(g.t, revoked).Streams(g.ctx)) // so that the node has honoured it
	check(g.t, g.admin.RevokeToken(g.ctx, name))
	_, expired := g.issue(all, time.Microsecond)
	return map[string]string{"no token": "", "a made-up token": "oct_AAAA", "a revoked token": revoked, "an expired token": expired}
}

// call sends a method one request, which names a stream if it can, and returns how the call ends or begins.
func call(ctx context.Context, conn *grpc.ClientConn, method, token, stream string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if token != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer "+token)
	}
	desc := must(protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(strings.ReplaceAll(method, "/", ".")))).(protoreflect.MethodDescriptor)
	req := dynamicpb.NewMessage(desc.Input())
	for _, name := range []protoreflect.Name{"name", "stream"} {
		if field := desc.Input().Fields().ByName(name); field != nil && field.Kind() == protoreflect.StringKind && !field.IsList() {
			req.Set(field, protoreflect.ValueOf(stream))
		}
	}
	open, err := conn.NewStream(ctx, &grpc.StreamDesc{ClientStreams: true, ServerStreams: true}, "/"+method)
	if err != nil {
		return err
	}
	_, _ = open.SendMsg(req), open.CloseSend() // RecvMsg has the cause
	if err = open.RecvMsg(dynamicpb.NewMessage(desc.Output())); errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// scopeFor is the documented policy. Whatever it does not name is for admins of all streams.
func scopeFor(method string) (scope string, isPerStream bool) {
	switch service, name, _ := strings.Cut(strings.TrimPrefix(method, "octrail.v1."), "/"); {
	case name == "Write":
		return "write", true
	case name == "Delete", name == "SetStream", name == "DropStream":
		return "admin", true
	case service == "ObjectService", slices.Contains([]string{"Query", "Count", "CountBy", "Tile", "Watch", "GetStream", "ListStreams"}, name):
		return "read", true
	}
	return "admin", false
}

func TestEveryCallNeedsTheRightToken(t *testing.T) {
	g := startGuarded(t)
	overTLS := must(grpc.NewClient("passthrough:///"+g.Addr(), grpc.WithTransportCredentials(credentials.NewTLS(trusting(g.keys))), grpc.WithNoProxy()))
	defer overTLS.Close()
	worthless, admin, limitedAdmin := g.worthless(), g.token("admin"), g.token("admin", "mine*")
	allBut := map[string]string{"read": g.token("write"), "write": g.token("read"), "admin": g.token("read,write")}
	only := map[string]string{"read": g.token("read", "mine*"), "write": g.token("write", "mine*"), "admin": limitedAdmin}

	var methods []string
	for service, info := range g.api.Services() {
		for _, m := range info.Methods {
			methods = append(methods, service+"/"+m.Name)
		}
	}
	if !slices.Contains(methods, pb.PointService_Write_FullMethodName[1:]) {
		t.Fatalf("the methods are %v", methods)
	}
	for way, conn := range map[string]*grpc.ClientConn{"over TLS": overTLS, "in memory": g.conn} {
		for _, method := range methods {
			want := func(code codes.Code, who, token, stream string) {
				t.Helper()
				err := call(t.Context(), conn, method, token, stream)
				got := status.Code(err)
				if got != codes.Unauthenticated && got != codes.PermissionDenied { // it was let in
					got = codes.OK
				}
				if got != code || token != admin && stream != "secret" && strings.Contains(fmt.Sprint(err), "secret") {
					t.Errorf("%s %s with %s: got %v, want %v", method, way, who, err, code)
				}
			}
			if strings.HasPrefix(method, "grpc.health.v1.Health/") {
				want(codes.OK, "no token", "", "")
				continue
			}
			for who, token := range worthless {
				want(codes.Unauthenticated, who, token, "mine")
			}
			scope, isPerStream := scopeFor(method)
			switch {
			case strings.HasPrefix(method, "octrail.peer."):
				want(codes.Unauthenticated, "a token but no certificate", admin, "")
			case strings.HasPrefix(method, "grpc.reflection."):
				want(codes.OK, "any token", only["write"], "")
			case isPerStream:
				want(codes.PermissionDenied, "the wrong scope", allBut[scope], "mine")
				want(codes.OK, "the least token", only[scope], "mine-not-yet")
				if !strings.HasSuffix(method, "/ListStreams") {
					want(codes.PermissionDenied, "the wrong stream", limitedAdmin, "secret")
					want(codes.PermissionDenied, "no stream", limitedAdmin, "")
				}
			default:
				want(codes.PermissionDenied, "the wrong scope", allBut[scope], "mine")
				want(codes.PermissionDenied, "a token for some streams", limitedAdmin, "mine")
				want(codes.OK, "an admin's token", admin, "mine-not-yet")
			}
		}
	}
}

func TestAStrangersRequestIsNotDecoded(t *testing.T) {
	g := startGuarded(t)
	notText := wrapperspb.Bytes([]byte{0xff}) // where the stream's name goes
	err := g.conn.Invoke(t.Context(), pb.PointService_Count_FullMethodName, notText, new(pb.CountResponse))
	wantStatus(t, err, codes.Unauthenticated, "needs a token")
}

func TestATokenHearsOnlyOfItsOwnStreams(t *testing.T) {
	g := startGuarded(t)
	c := g.as(t, g.token("read,write", "mine*"))
	if streams := must(c.Streams(t.Context())); len(streams) != 1 || streams[0].Name != "mine" {
		t.Errorf("it lists %+v", streams)
	}
	count := func(stream string) error {
		_, _, err := c.Count(t.Context(), stream, query.Selection{}, client.ReadOptions{})
		return err
	}
	if err := count("mine2"); !errors.Is(err, client.ErrNotFound) || !strings.HasSuffix(err.Error(), "the streams are: mine") {
		t.Errorf("got %v", err)
	}
	if there, not := count("secret"), count("sacred"); there == nil || there.Error() != strings.ReplaceAll(fmt.Sprint(not), "sacred", "secret") {
		t.Errorf("a stream that exists gives %v, and one that does not, %v", there, not)
	}

	// Each request of a call names its own stream.
	write := must(g.Write(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+g.token("write", "mine"))))
	check(t, errors.Join(write.Send(&pb.WriteRequest{Stream: "mine"}), write.Send(&pb.WriteRequest{Stream: "secret"})))
	must(write.Recv())
	_, err := write.Recv()
	wantStatus(t, err, codes.PermissionDenied, `"secret"`)
}

func TestATokenOverItsRateIsToldWhenToComeBack(t *testing.T) {
	g := startGuarded(t)
	_, hourly := g.issue(client.Grant{Scopes: []string{"read"}, Rate: 1.0 / 3600}, 0)
	c := g.as(t, hourly)
	must(c.Streams(t.Context()))
	_, err := c.Streams(t.Context())
	wantKind(t, err, client.ErrRateLimited, "requests a second")
	if wait, _ := client.RetryAfter(err); wait < 50*time.Minute || wait > time.Hour {
		t.Errorf("it is to wait %v", wait)
	}
	must(g.admin.Streams(t.Context())) // the limit is that token's alone

	// Both callers are slowed to the rate, and neither fails.
	const rate, extra = 100, 10
	for name, request := range map[string]func(*client.Client){
		"calls": func(c *client.Client) {
			for range rate + extra {
				must(c.Streams(t.Context()))
			}
		},
		"batches": func(c *client.Client) {
			w := c.NewWriter(t.Context(), "mine", client.WriterOptions{})
			for i := range rate + extra {
				check(t, errors.Join(w.WriteBatch(onePoint("a", int64(i)), nil), w.Flush()))
			}
			check(t, w.Close())
		},
	} {
		_, token := g.issue(client.Grant{Scopes: []string{"read", "write"}, Rate: rate}, 0)
		began := time.Now()
		if request(g.as(t, token)); time.Since(began) < extra*time.Second/rate {
			t.Errorf("%d %s got through in %v", rate+extra, name, time.Since(began))
		}
	}
}

func TestTheFirstTokenIsWrittenOnceAndCanBeReplaced(t *testing.T) {
	fsys := memfs.New()
	works := func(c Config, token func() string) error {
		n := startOn(t, fsys, c)
		_, err := n.as(t, token()).Tokens(t.Context())
		check(t, n.stop())
		return err
	}
	written := func() string { return adminToken(fsys) }
	check(t, works(Config{Auth: true}, written))
	first := written()
	check(t, fsys.RemoveAll(filepath.Join("data", adminTokenFile)))
	check(t, works(Config{}, written)) // the owner of the files needs none
	if check(t, works(Config{Auth: true}, func() string { return first })); written() != "" {
		t.Error("a second token was written")
	}
	wantKind(t, works(Config{Auth: true, NewAdminToken: true}, func() string { return first }), client.ErrUnauthenticated, "revoked")
	check(t, works(Config{Auth: true}, written))
}

func TestOneNodeWithAuthClosesTheWholeCluster(t *testing.T) {
	open := startOn(t, memfs.New(), member("a"))
	check(t, open.write("s", onePoint("a", 0)))
	_, _, err := open.as(t, "").CreateToken(t.Context(), "for-later", client.Grant{Scopes: []string{"admin"}}, 0)
	wantKind(t, err, client.ErrInvalid, "--auth")
	w := open.watch(t, &pb.WatchRequest{Stream: "s"})

	c, fsys := member("b", open), memfs.New()
	c.Auth = true
	startOn(t, fsys, c)
	for err = nil; err == nil; {
		err = w.next()
	}
	wantStatus(t, err, codes.Unauthenticated, "needs a token")
	_, err = open.as(t, "").Streams(t.Context())
	wantKind(t, err, client.ErrUnauthenticated, "needs a token")
	must(open.as(t, adminToken(fsys)).Streams(t.Context()))
}

// This only resolves addresses: nothing listens.
func TestOtherAddressesThanLoopbackNeedBothTLSAndAuth(t *testing.T) {
	for _, c := range []struct {
		Config
		isAllowed bool
	}{
		{Config{}, false}, {Config{Auth: true}, false}, {Config{TLSCert: "node.pem"}, false},
		{Config{TLSCert: "node.pem", Auth: true}, true}, {Config{Insecure: true}, true},
	} {
		for _, port := range []*string{&c.Listen, &c.HTTP, &c.Peer, &c.Gossip} {
			c.Listen, c.HTTP, c.Peer, c.Gossip = "127.0.0.1:0", "", "", ""
			*port = net.JoinHostPort("", "0")
			if _, err := c.resolve(); (err == nil) != c.isAllowed || err != nil && !strings.Contains(err.Error(), "--insecure") {
				t.Errorf("%+v: got %v", c, err)
			}
		}
	}
}
