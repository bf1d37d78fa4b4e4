package remote

import (
	"context"
	"fmt"

	"github.com/octrail/octrail/internal/wire"
	"github.com/octrail/octrail/node/internal/admission"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peerpb"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/query"
	"github.com/octrail/octrail/scheduler"
)

// Local is what this node holds.
type Local interface {
	// Catalog and Group return nil for a replica that is not open.
	Catalog() *catalog.Catalog
	Group(id uint64) *group.Group
	VerifyFiles() []error
	Warnings() []string
	Gate() *admission.Gate
	Sample(shard uint64) []scheduler.Sample
	// Send is mover.Mover's.
	Send(ctx context.Context, from *group.Group, round group.Round, targets []catalog.Subdomain) (points int64, err error)
}

// server answers peerpb.PeerService. Its errors are plain; they are given codes on their way out.
type server struct {
	peerpb.UnimplementedPeerServiceServer
	local Local
}

var errNoReplica = fmt.Errorf("the node has no such replica, and is %w", group.ErrNotLeader)

func (s server) group(id uint64) (*group.Group, error) {
	if g := s.local.Group(id); g != nil {
		return g, nil
	}
	return nil, errNoReplica
}

// host finds a replica of any group, or of the catalog.
func (s server) host(id uint64) (*raftnode.Host, error) {
	if c := s.local.Catalog(); id == catalog.GroupID && c != nil {
		return c.Host, nil
	}
	g, err := s.group(id)
	if err != nil {
		return nil, err
	}
	return g.Host, nil
}

func (s server) leader(id uint64) string {
	if h, err := s.host(id); err == nil {
		return h.Leader()
	}
	return ""
}

func (s server) Leader(_ context.Context, req *peerpb.LeaderRequest) (*peerpb.LeaderResponse, error) {
	return &peerpb.LeaderResponse{Replica: s.leader(req.GetGroup())}, nil
}

func (s server) CaughtUpVoters(ctx context.Context, req *peerpb.CaughtUpVotersRequest) (*peerpb.CaughtUpVotersResponse, error) {
	h, err := s.host(req.GetGroup())
	if err != nil {
		return nil, err
	}
	voters, err := h.CaughtUpVoters(ctx)
	return &peerpb.CaughtUpVotersResponse{Replicas: voters}, unavailable(ctx, err)
}

func (s server) Reshape(ctx context.Context, req *peerpb.ReshapeRequest) (*peerpb.ReshapeResponse, error) {
	g, err := s.group(req.GetGroup())
	if err != nil {
		return nil, err
	}
	if placed, _ := s.local.Catalog().View().Group(req.GetGroup()); placed.Version > req.GetVersion() {
		return new(peerpb.ReshapeResponse), nil // the word of a reconciler that has been deposed
	}
	settled, err := g.Reshape(ctx, raftnode.Members{Voters: req.GetVoters(), Nonvoters: req.GetNonvoters(), Leader: req.GetLeader()})
	return &peerpb.ReshapeResponse{Settled: settled}, unavailable(ctx, err)
}

// unavailable blames the replica for an error, unless the caller gave up.
func unavailable(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return err
	}
	return fmt.Errorf("the replica is %w: %w", group.ErrUnavailable, err)
}

func (s server) Submit(ctx context.Context, req *peerpb.SubmitRequest) (*peerpb.SubmitResponse, error) {
	c := s.local.Catalog()
	if c == nil {
		return nil, errNoReplica
	}
	index, err := c.Lead(ctx, req.GetEntry())
	return &peerpb.SubmitResponse{Index: index}, err
}

func (s server) propose(ctx context.Context, id uint64, entry group.Entry) (group.Pending, error) {
	g, err := s.group(id)
	if err != nil {
		return nil, err
	}
	return g.Propose(ctx, entry), nil
}

func (s server) search(ctx context.Context, id uint64, req group.SearchRequest, emit group.Emit) (query.Stats, error) {
	g, err := s.group(id)
	if err != nil {
		return query.Stats{}, err
	}
	return g.Search(ctx, req, emit)
}

func decodeRead(m *peerpb.Read) group.Read {
	return group.Read{Subdomains: m.GetSubdomains(), Stale: m.GetStale(), After: m.GetAfter(), Transferred: m.GetTransferred()}
}

// EncodeRead names a group's subdomains in a request.
func EncodeRead(id uint64, r group.Read) *peerpb.Read {
	return &peerpb.Read{Group: id, Subdomains: r.Subdomains, Stale: r.Stale, After: r.After, Transferred: r.Transferred}
}

func (s server) Count(ctx context.Context, req *peerpb.CountRequest) (*peerpb.CountResponse, error) {
	g, err := s.group(req.GetRead().GetGroup())
	if err != nil {
		return nil, err
	}
	sel, release, err := takeSelection(ctx, req.GetSelection())
	defer release()
	if err != nil {
		return nil, err
	}
	count, stats, err := g.Count(ctx, decodeRead(req.GetRead()), sel)
	return &peerpb.CountResponse{Count: count, Stats: wire.EncodeStats(stats)}, err
}

func (s server) AttrNames(ctx context.Context, req *peerpb.AttrNamesRequest) (*peerpb.AttrNamesResponse, error) {
	g, err := s.group(req.GetRead().GetGroup())
	if err != nil {
		return nil, err
	}
	names, err := g.AttrNames(ctx, decodeRead(req.GetRead()))
	return &peerpb.AttrNamesResponse{Names: names}, err
}

func (s server) Describe(ctx context.Context, req *peerpb.DescribeRequest) (*peerpb.DescribeResponse, error) {
	g, err := s.group(req.GetRead().GetGroup())
	if err != nil {
		return nil, err
	}
	described, err := g.Describe(ctx, decodeRead(req.GetRead()))
	resp := new(peerpb.DescribeResponse)
	for _, d := range described {
		m := &peerpb.Description{Points: d.Points, Tables: int64(d.Tables), Bytes: d.Bytes, First: d.First, Last: d.Last, Attrs: d.Attrs, Deletes: int64(d.Deletes)}
		if !d.Empty {
			m.Extent = wire.EncodeBox(d.Extent)
		}
		resp.Subdomains = append(resp.Subdomains, m)
	}
	return resp, err
}

func (s server) Loads(ctx context.Context, req *peerpb.LoadsRequest) (*peerpb.LoadsResponse, error) {
	g, err := s.group(req.GetRead().GetGroup())
	if err != nil {
		return nil, err
	}
	loads, err := g.Loads(ctx, decodeRead(req.GetRead()))
	resp := &peerpb.LoadsResponse{Written: loads.Written, Active: loads.Active}
	for _, l := range loads.Subdomains {
		resp.Subdomains = append(resp.Subdomains, &peerpb.Load{Written: l.Written, First: l.First, Last: l.Last, Read: l.Read, Points: l.Points, Bytes: l.Bytes})
	}
	return resp, err
}

func (s server) Versions(ctx context.Context, req *peerpb.VersionsRequest) (*peerpb.VersionsResponse, error) {
	g, err := s.group(req.GetRead().GetGroup())
	if err != nil {
		return nil, err
	}
	versions, err := g.Versions(ctx, decodeRead(req.GetRead()))
	resp := new(peerpb.VersionsResponse)
	for _, v := range versions {
		resp.Subdomains = append(resp.Subdomains, &peerpb.Version{Changed: v.Changed, Written: v.Written})
	}
	return resp, err
}

func (s server) Compact(ctx context.Context, req *peerpb.CompactRequest) (*peerpb.CompactResponse, error) {
	g, err := s.group(req.GetGroup())
	if err != nil {
		return nil, err
	}
	bytes, err := g.Compact(ctx, req.GetIndex(), req.GetSubdomains())
	return &peerpb.CompactResponse{Bytes: bytes}, err
}

func (s server) Verify(ctx context.Context, req *peerpb.VerifyRequest) (*peerpb.VerifyResponse, error) {
	g, err := s.group(req.GetGroup())
	if err != nil {
		return nil, err
	}
	report, err := g.Verify(ctx, req.GetIndex())
	resp := &peerpb.VerifyResponse{
		Tables: int64(report.Tables), Bytes: report.Bytes, Problems: lines(report.Problems), Digests: make(map[uint64]*peerpb.Digest),
	}
	for id, d := range report.Digests {
		resp.Digests[id] = &peerpb.Digest{Points: d.Points, Sum: d.Sum}
	}
	return resp, err
}

func (s server) VerifyFiles(context.Context, *peerpb.VerifyFilesRequest) (*peerpb.VerifyFilesResponse, error) {
	return &peerpb.VerifyFilesResponse{Problems: lines(s.local.VerifyFiles())}, nil
}

func (s server) Warnings(context.Context, *peerpb.WarningsRequest) (*peerpb.WarningsResponse, error) {
	return &peerpb.WarningsResponse{Warnings: s.local.Warnings()}, nil
}

func lines(problems []error) (lines []string) {
	for _, problem := range problems {
		lines = append(lines, problem.Error())
	}
	return lines
}

func (s server) Sample(_ context.Context, req *peerpb.SampleRequest) (*peerpb.SampleResponse, error) {
	resp := new(peerpb.SampleResponse)
	for _, sample := range s.local.Sample(req.GetShard()) {
		resp.Samples = append(resp.Samples, &peerpb.Sample{Seen: sample.Seen, Values: sample.Values})
	}
	return resp, nil
}

func (s server) SampleStored(ctx context.Context, req *peerpb.SampleStoredRequest) (*peerpb.SampleStoredResponse, error) {
	g, err := s.group(req.GetRead().GetGroup())
	if err != nil {
		return nil, err
	}
	sample, err := g.Sample(ctx, decodeRead(req.GetRead()), req.GetTimes())
	return &peerpb.SampleStoredResponse{Sample: &peerpb.Sample{Seen: sample.Seen, Values: sample.Values}}, err
}

func (s server) Copy(ctx context.Context, req *peerpb.CopyRequest) (*peerpb.CopyResponse, error) {
	g, err := s.group(req.GetGroup())
	if err != nil {
		return nil, err
	}
	var targets []catalog.Subdomain
	for _, m := range req.GetTargets() {
		targets = append(targets, catalog.DecodeSubdomain(m))
	}
	round := group.Round{Transfer: req.GetTransfer(), Source: req.GetSource(), Number: req.GetRound(), FrozenAt: req.GetFrozenAt()}
	points, err := s.local.Send(ctx, g, round, targets)
	return &peerpb.CopyResponse{Points: points}, err
}
