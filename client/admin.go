package client

import (
	"context"
	"strings"
	"time"

	pb "github.com/octrail/octrail/proto/octrail/v1"
)

// Status describes the nodes and groups.
type Status struct {
	Healthy   bool     // every group has a leader and its caught-up voters
	Problems  []string // a line for each reason that it is not
	Nodes     []Node
	Catalog   Group // its replicas are its voters
	Groups    []Group
	Transfers []string // a line for each that is under way
	Warnings  []string // a line for each sign that a node has lost acknowledged writes
}

// Node is a server process.
type Node struct {
	Name, Addr, Zone string
	State            string   // "up", "down" or "draining"
	Roles            []string // of "ingest", "storage" and "coordinator"
	Full             bool     // its disk has too little room for new points
}

// Group is a Raft group that replicates subdomains.
type Group struct {
	ID       uint64
	Leader   string   // a node's name; empty while there is none
	Replicas []string // nodes' names
	CaughtUp []string // those of the replicas that vote, and keep up with the leader
}

// Status describes the nodes and groups.
func (c *Client) Status(ctx context.Context) (Status, error) {
	response, err := c.admin.Status(ctx, &pb.StatusRequest{})
	s := Status{Healthy: response.GetHealthy(), Problems: response.GetProblems(), Catalog: decodeGroup(response.GetCatalog()), Transfers: response.GetTransfers()}
	s.Warnings = response.GetWarnings()
	for _, m := range response.GetNodes() {
		state := strings.ToLower(strings.TrimPrefix(m.GetState().String(), "NODE_STATE_"))
		s.Nodes = append(s.Nodes, Node{Name: m.GetName(), Addr: m.GetAddr(), Zone: m.GetZone(), State: state, Roles: m.GetRoles(), Full: m.GetFull()})
	}
	for _, m := range response.GetGroups() {
		s.Groups = append(s.Groups, decodeGroup(m))
	}
	return s, err
}

func decodeGroup(m *pb.Group) Group {
	return Group{ID: m.GetId(), Leader: m.GetLeader(), Replicas: m.GetReplicas(), CaughtUp: m.GetCaughtUp()}
}

// Subdomain is the part of a stream in the times [From, To) and the Hilbert
// values [HilbertFrom, HilbertTo).
type Subdomain struct {
	ID                     uint64
	From, To               time.Time
	HilbertFrom, HilbertTo uint64
	Group                  uint64
	Points                 int64 // distinct points
	Bytes                  int64 // in tables
}

// Subdomains describes how a stream is cut up, in time order.
func (c *Client) Subdomains(ctx context.Context, stream string) ([]Subdomain, error) {
	if err := checkNames(stream); err != nil {
		return nil, err
	}
	response, err := c.admin.ListSubdomains(ctx, &pb.ListSubdomainsRequest{Stream: stream})
	var subdomains []Subdomain
	for _, m := range response.GetSubdomains() {
		subdomains = append(subdomains, Subdomain{
			ID: m.GetId(), From: m.GetFrom().AsTime(), To: m.GetTo().AsTime(),
			HilbertFrom: m.GetHilbertFrom(), HilbertTo: m.GetHilbertTo(),
			Group: m.GetGroup(), Points: int64(m.GetPoints()), Bytes: int64(m.GetBytes()),
		})
	}
	return subdomains, err
}

// Compact merges each tree of a stream, or of all if stream is "", to one table
// and empties the log, on every replica that is up. Nothing that was deleted or had
// expired is then in their files. When that is done it returns the bytes in one
// copy of their tables.
func (c *Client) Compact(ctx context.Context, stream string) (bytes int64, err error) {
	if err := checkNames(stream); err != nil {
		return 0, err
	}
	response, err := c.admin.Compact(ctx, &pb.CompactRequest{Stream: stream})
	return int64(response.GetBytes()), err
}

// Report says what Verify checked and what is wrong.
type Report struct {
	Tables   int
	Bytes    int64
	Problems []string // a line for each damaged file, and each replica that differs or is down
}

// Verify has the servers read everything stored, check it and compare replicas.
// Damage is in the Report, not an error.
func (c *Client) Verify(ctx context.Context) (Report, error) {
	response, err := c.admin.Verify(ctx, &pb.VerifyRequest{})
	return Report{Tables: int(response.GetTables()), Bytes: int64(response.GetBytes()), Problems: response.GetProblems()}, err
}
