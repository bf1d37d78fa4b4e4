package mover

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/vfs/memfs"
	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/group"
	"github.com/octrail/octrail/node/internal/peer"
	"github.com/octrail/octrail/node/internal/raftnode"
	"github.com/octrail/octrail/point"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// slowTargets is a cluster that takes its time over each chunk, whoever gives up meanwhile.
type slowTargets struct {
	Cluster
	perChunk time.Duration
}

func (slowTargets) IsFull(string) bool { return false }

func (c slowTargets) Apply(context.Context, uint64, group.Entry) (uint64, error) {
	<-time.After(c.perChunk)
	return 1, nil
}

// willingGroups do whatever a lone catalog asks.
type willingGroups struct{ catalog.Cluster }

func (willingGroups) IsUp(string) bool                                                   { return true }
func (willingGroups) Activate(context.Context, uint64, map[uint64]lsmoctree.Shape) error { return nil }

// beginSplit returns a catalog in which subdomain 1 is being split, and a group with a point of each half.
func beginSplit(t *testing.T) (*catalog.Catalog, *group.Group, catalog.Transfer) {
	ctx, fsys, logger, network := t.Context(), memfs.New(), slog.New(slog.DiscardHandler), peer.New("cluster", nil)
	self, engine := catalog.Node{ID: "n", Name: "n", Roles: catalog.AllRoles}, lsmoctree.NewEngine(lsmoctree.Options{Memory: 32 << 20, FS: fsys})
	must(0, errors.Join(raftnode.Create(fsys, "c", self.CatalogID(), true), raftnode.Create(fsys, group.DurableDir("g"), "n/1", true)))
	c := must(catalog.Open(ctx, catalog.Options{Dir: "c", Replica: self.CatalogID(), FS: fsys, Network: network, Cluster: willingGroups{}, Logger: logger}))
	g := must(group.Open(ctx, group.Options{ID: 1, Replica: "n/1", Dir: "g", FS: fsys, Engine: engine, Network: network, Logger: logger}))
	t.Cleanup(func() { must(0, errors.Join(c.Close(), g.Abandon(), engine.Close())) })

	span := func(from, to int64) catalog.Subdomain {
		return catalog.Subdomain{ID: 1, Shape: lsmoctree.Shape{From: from, To: to}, Hilbert: hilbert.All(), Group: 1}
	}
	whole, points := []catalog.Subdomain{span(0, 8)}, new(point.Batch)
	points.AppendFixed("a", 0, 0, 0)
	points.AppendFixed("a", 4, 0, 0)
	must(g.Propose(ctx, must(group.ActivateEntry(map[uint64]lsmoctree.Shape{1: whole[0].Shape})))(ctx))
	must(g.Propose(ctx, must(group.WriteEntry(group.WriteRequest{Parts: []group.Part{{Subdomain: 1, Points: points}}})))(ctx))
	must(0, c.Found(ctx, "cluster", self, 1))
	must(c.CreateShards(ctx, "s", []catalog.Shard{{From: 0, To: 8, Subdomains: whole}}, 0, 8))
	split := must(c.Begin(ctx, catalog.Transfer{Stream: "s", Sources: whole, Targets: []catalog.Subdomain{span(0, 4), span(4, 8)}}))
	must(0, c.Advance(ctx, split.ID, catalog.Copying, ""))
	return c, g, split
}

func TestARoundIsAbortedIfItStallsButNotIfItIsLong(t *testing.T) {
	for perChunk, want := range map[time.Duration]catalog.TransferState{stalledAfter * 2 / 3: catalog.Copying, stalledAfter * 3 / 2: catalog.Aborted} {
		synctest.Test(t, func(t *testing.T) {
			c, g, split := beginSplit(t)
			m := New(c, slowTargets{perChunk: perChunk}, slog.New(slog.DiscardHandler))
			_, err := m.Send(t.Context(), g, group.Round{Transfer: split.ID, Source: 1}, split.Targets)
			got, _ := c.View().Transfer(split.ID)
			if stalls := want == catalog.Aborted; got.State != want || stalls != (err != nil) || stalls != strings.Contains(got.Failure, "copied for 1m") {
				t.Errorf("at %v a chunk: got %v, and the transfer is %v: %s", perChunk, err, got.State, got.Failure)
			}
		})
	}
}
