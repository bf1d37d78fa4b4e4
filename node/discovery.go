package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/peerpb"
)

const (
	helloWithin = time.Second
	helloEvery  = 100 * time.Millisecond
	remindEvery = 5 * time.Second // of what a start is waiting for
)

// discovery answers other nodes' greetings.
type discovery struct {
	peerpb.UnimplementedDiscoveryServiceServer
	node *Node
}

func (d discovery) Hello(context.Context, *peerpb.HelloRequest) (*peerpb.HelloResponse, error) {
	n := d.node
	resp := &peerpb.HelloResponse{NodeId: n.id}
	if id := n.clusterID.Load(); id != nil {
		resp.ClusterId = *id
	}
	if g := n.gossip.Load(); g != nil && resp.ClusterId != "" {
		resp.GossipAddr = g.Addr()
	}
	for _, member := range n.view().Members(0) {
		resp.Nodes = append(resp.Nodes, catalog.EncodeNode(member))
	}
	return resp, nil
}

// greeting is what the node at a --listen address says of itself.
type greeting struct {
	addr string
	*peerpb.HelloResponse
	err error
}

func (n *Node) greetAll(ctx context.Context, addrs []string) []greeting {
	greetings := make([]greeting, len(addrs))
	var greeting sync.WaitGroup
	for i, addr := range addrs {
		greeting.Go(func() { greetings[i] = n.greet(ctx, addr) })
	}
	greeting.Wait()
	return greetings
}

func (n *Node) greet(ctx context.Context, addr string) greeting {
	ctx, cancel := context.WithTimeout(ctx, helloWithin)
	defer cancel()
	security := insecure.NewCredentials()
	if n.tls != nil {
		security = credentials.NewTLS(n.tls.BetweenNodes())
	}
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(security), grpc.WithNoProxy())
	if err != nil {
		return greeting{addr: addr, err: err}
	}
	defer conn.Close()
	resp, err := peerpb.NewDiscoveryServiceClient(conn).Hello(ctx, new(peerpb.HelloRequest))
	return greeting{addr, resp, whyUngreeted(addr, err)}
}

// whyUngreeted goes by gRPC's words, which are all that it keeps of a failed handshake.
func whyUngreeted(addr string, err error) error {
	switch s := status.Convert(err); {
	case err == nil:
		return nil
	case s.Code() == codes.Unimplemented:
		return fmt.Errorf("%s is not an Octrail node", addr)
	case s.Code() == codes.Unauthenticated, strings.Contains(s.Message(), "tls: "):
		return fmt.Errorf("this node and the one at %s must both have TLS, with certificates from one authority: %s", addr, s.Message())
	case strings.Contains(s.Message(), "server preface"):
		return fmt.Errorf("%s hung up; if that node has TLS, this one needs the cluster's --tls-cert, --tls-key and --tls-ca", addr)
	}
	return fmt.Errorf("no node answers at %s, which must be the --listen address of one", addr)
}

// finding is which cluster a node belongs in.
type finding struct {
	cluster string
	founds  bool       // it is to start that cluster
	members []greeting // those that answered, and can be gossiped with
}

// findCluster waits until a new node knows which cluster to join or found. A node
// that has one only checks that it is not being sent elsewhere.
func (n *Node) findCluster(ctx context.Context, join []string) (finding, error) {
	identity := n.directory.identity
	if last := identity.GetAddr(); last != "" && last != n.self.Addr && n.listener != nil {
		if g := n.greet(ctx, last); g.GetNodeId() == n.id && g.GetGossipAddr() != "" {
			return finding{}, n.isCopy(last)
		}
	}
	for reminded := time.Now(); ; {
		greetings := n.greetAll(ctx, join)
		if i := slices.IndexFunc(greetings, func(g greeting) bool { return g.GetNodeId() == n.id && g.GetGossipAddr() != "" }); i >= 0 {
			return finding{}, n.isCopy(greetings[i].addr)
		}
		found, waiting, err := decide(n.id, identity.GetClusterId(), greetings)
		if err != nil || waiting == nil {
			return found, err
		}
		if time.Since(reminded) > remindEvery/5 {
			reminded = time.Now().Add(remindEvery)
			n.logger.Warn("waiting to join", "why", waiting)
		}
		if !wait.For(ctx, helloEvery) {
			return found, errors.Join(ctx.Err(), waiting)
		}
	}
}

func (n *Node) isCopy(addr string) error {
	return fmt.Errorf("%s is a copy of the data directory of the node that runs at %s; "+
		"a new node starts on an empty directory, and gets its data from the others", n.directory.path, addr)
}

// decide says what a node makes of the answers from its --join list, or why it must ask again.
//
// Where all nodes share a list, the first on it founds the cluster, but only once
// every other has said that it knows of none. Had its own disk been emptied, it
// could otherwise start a second.
func decide(self, cluster string, greetings []greeting) (found finding, waiting, err error) {
	found.cluster = cluster
	var source string // the address that the cluster was learnt from
	for _, g := range greetings {
		switch theirs := g.GetClusterId(); {
		case theirs == "":
			waiting = errors.Join(waiting, g.err)
		case cluster != "" && theirs != cluster:
			return found, nil, fmt.Errorf("the node at %s is of another cluster than this data directory, and clusters cannot be merged; "+
				"take it out of --join, or join it with an empty directory", g.addr)
		case found.cluster != "" && theirs != found.cluster:
			return found, nil, fmt.Errorf("the nodes at %s and %s are of different clusters; --join only one of them", source, g.addr)
		default:
			if found.cluster, source = theirs, g.addr; g.GetGossipAddr() != "" {
				found.members = append(found.members, g)
			}
		}
	}
	switch {
	case cluster != "" || len(found.members) > 0:
		return found, nil, nil
	case found.cluster != "":
		return found, fmt.Errorf("the node at %s is still starting", source), nil
	case waiting == nil && (len(greetings) == 0 || greetings[0].GetNodeId() == self):
		return finding{cluster: rand.Text(), founds: true}, nil, nil
	case greetings[0].GetNodeId() == self:
		waiting = fmt.Errorf("a new cluster is founded once every node on the --join list is up: %w", waiting)
	case waiting == nil:
		waiting = fmt.Errorf("the node at %s has no cluster yet; only the first on a --join list founds one", greetings[0].addr)
	}
	return found, waiting, nil
}

// checkReach refuses to join, from loopback, a node that is not on it: the cluster could never call back.
func checkReach(own addrs, members []greeting) error {
	for _, g := range members {
		if theirs, err := netip.ParseAddrPort(g.GetGossipAddr()); err == nil && own.ip.IsLoopback() && !theirs.Addr().IsLoopback() {
			return fmt.Errorf("the node at %s is not on loopback, and could not reach this one there; "+
				"pass --listen an address that it can reach, with TLS and --auth or else --insecure", g.addr)
		}
	}
	return nil
}
