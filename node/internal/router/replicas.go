package router

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peer"
	"github.com/octrail/octrail/node/internal/peerpb"
	"github.com/octrail/octrail/node/internal/remote"
)

// These are the calls that an operator makes on all of a group's replicas.

// CaughtUp returns the node that leads a group, and those whose replicas vote and
// keep up with it. It does not wait for an election.
func (r *Router) CaughtUp(ctx context.Context, id uint64) (leader string, voters []string) {
	ctx, cancel := context.WithTimeout(ctx, 2*askWithin)
	defer cancel()
	if leader = r.leader(ctx, id); leader == "" {
		return "", nil
	}
	resp, err := r.Nodes.Node(leader).CaughtUpVoters(ctx, &peerpb.CaughtUpVotersRequest{Group: id})
	if err != nil {
		r.update(id, func(s *standing) { s.leader = "" })
		return "", nil
	}
	for _, replica := range resp.GetReplicas() {
		voters = append(voters, peer.NodeOf(replica))
	}
	return leader, voters
}

func (r *Router) mark(ctx context.Context, id uint64, pin bool) (index uint64, err error) {
	entry, err := group.MarkEntry(pin)
	if err != nil {
		return 0, err
	}
	return r.Apply(ctx, id, entry)
}

// Compact compacts subdomains on every replica that is up, with all that was
// acknowledged before the call. It returns the bytes in one replica's tables.
func (r *Router) Compact(ctx context.Context, id uint64, subdomains []uint64) (bytes int64, err error) {
	index, err := r.mark(ctx, id, false)
	if err != nil {
		return 0, err
	}
	return r.compactAt(ctx, id, index, subdomains)
}

func (r *Router) compactAt(ctx context.Context, id, index uint64, subdomains []uint64) (int64, error) {
	g, _ := r.View().Group(id)
	nodes := slices.DeleteFunc(g.Nodes(), func(node string) bool { return !r.IsUp(node) })
	bytes, errs := make([]int64, max(len(nodes), 1)), make([]error, len(nodes))
	var running sync.WaitGroup
	for i, node := range nodes {
		running.Go(func() {
			resp, err := r.Nodes.Node(node).Compact(ctx, &peerpb.CompactRequest{Group: id, Index: index, Subdomains: subdomains})
			bytes[i], errs[i] = resp.GetBytes(), r.onNode(node, err)
		})
	}
	running.Wait()
	return slices.Max(bytes), errors.Join(errs...)
}

// onNode says where an error came from, unless there is only one place.
func (r *Router) onNode(node string, err error) error {
	view := r.View()
	if errors.Is(err, group.ErrNotLeader) {
		err = fmt.Errorf("its replica is %w: it is still being made", group.ErrUnavailable)
	}
	if err == nil || len(view.Nodes) == 1 {
		return err
	}
	return fmt.Errorf("node %s: %w", view.Name(node), err)
}

// Verify has each of a group's replicas check itself and, if there are several, sum
// up its points at one entry. Reports are by node. One that cannot is a problem in its report.
func (r *Router) Verify(ctx context.Context, id uint64) (map[string]group.Report, error) {
	g, _ := r.View().Group(id)
	req, nodes := &peerpb.VerifyRequest{Group: id}, g.Nodes()
	if len(nodes) > 1 {
		var err error
		if req.Index, err = r.mark(ctx, id, true); err != nil {
			return nil, err
		}
	}
	var mu sync.Mutex
	var running sync.WaitGroup
	reports := make(map[string]group.Report)
	for _, node := range nodes {
		running.Go(func() {
			resp, err := r.Nodes.Node(node).Verify(ctx, req)
			report := group.Report{Digests: make(map[uint64]group.Digest), Report: lsmoctree.Report{
				Tables: int(resp.GetTables()), Bytes: resp.GetBytes(), Problems: r.problems(node, fmt.Sprint("group ", id), resp.GetProblems(), err),
			}}
			for subdomain, d := range resp.GetDigests() {
				report.Digests[subdomain] = group.Digest{Points: d.GetPoints(), Sum: d.GetSum()}
			}
			mu.Lock()
			defer mu.Unlock()
			reports[node] = report
		})
	}
	running.Wait()
	return reports, ctx.Err()
}

// VerifyFiles returns what is wrong with a node's files other than tables.
func (r *Router) VerifyFiles(ctx context.Context, node string) []error {
	resp, err := r.Nodes.Node(node).VerifyFiles(ctx, new(peerpb.VerifyFilesRequest))
	return r.problems(node, "its logs", resp.GetProblems(), err)
}

// Warnings returns a node's signs of lost writes, or none if it does not answer at once.
func (r *Router) Warnings(ctx context.Context, node string) []error {
	ctx, cancel := context.WithTimeout(ctx, askWithin)
	defer cancel()
	resp, _ := r.Nodes.Node(node).Warnings(ctx, new(peerpb.WarningsRequest))
	return r.problems(node, "", resp.GetWarnings(), nil)
}

// Queries lists those of a node or, given an id, cancels that one and lists it alone.
func (r *Router) Queries(ctx context.Context, node, id string) (list []admission.Info, err error) {
	const within = 3 * time.Second // it is the busy nodes that an operator asks about
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	resp, err := r.Nodes.Node(node).Queries(ctx, &peerpb.QueriesRequest{Cancel: id})
	for _, m := range resp.GetQueries() {
		list = append(list, remote.DecodeQuery(m))
	}
	return list, err
}

func (r *Router) problems(node, what string, found []string, failure error) (problems []error) {
	for _, line := range found {
		problems = append(problems, r.onNode(node, errors.New(line)))
	}
	if errors.Is(failure, group.ErrNotLeader) {
		failure = errors.New("the replica is still being made")
	}
	if failure != nil {
		problems = append(problems, r.onNode(node, fmt.Errorf("%s could not be checked: %w", what, failure)))
	}
	return problems
}
