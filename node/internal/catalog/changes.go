package catalog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/octrail/octrail/lsmoctree"
	"github.com/octrail/octrail/node/internal/storedpb"
)

// settleWithin is how long a change waits for the groups to carry it out: an
// election or two. It is carried out later all the same.
const settleWithin = 10 * time.Second

// usuallySettled is how long that takes when all is well.
const usuallySettled = 500 * time.Millisecond

// Found starts a cluster that keeps so many copies of its data, unless there is one already.
func (c *Catalog) Found(ctx context.Context, clusterID string, founder Node, replicas int) error {
	found := &storedpb.Found{ClusterId: clusterID, Node: EncodeNode(founder), Replicas: uint32(replicas)}
	return c.submit(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Found{Found: found}})
}

// Registration adds a node to a cluster, or updates the one with its id.
type Registration struct {
	Node      Node
	Replicas  int    // the copies that it was told to expect, or 0
	Returning bool   // it has been a member, and is refused if it no longer is
	Replaces  string // the id of a node that is down, whose name and replicas it takes over
}

// Register needs no replica of the catalog, as a new node has none. It may fail with ErrRefused.
func Register(ctx context.Context, cluster Cluster, r Registration) (index uint64, err error) {
	register := &storedpb.Register{Node: EncodeNode(r.Node), Replicas: uint32(r.Replicas), Returning: r.Returning, Replaces: r.Replaces}
	data, err := storedpb.Encode(&storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Register{Register: register}})
	if err != nil {
		return 0, err
	}
	return cluster.Submit(ctx, data)
}

// Drain takes a node's replicas from it or, if on is false, lets it have some again.
// It may fail with ErrRefused.
func (c *Catalog) Drain(ctx context.Context, node string, on bool) error {
	return c.submit(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Dismiss{Dismiss: &storedpb.Dismiss{Node: node, Drain: on}}})
}

// Remove writes a node off, with whatever it holds. It may fail with ErrRefused.
func (c *Catalog) Remove(ctx context.Context, node string) error {
	return c.submit(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Dismiss{Dismiss: &storedpb.Dismiss{Node: node, Remove: true}}})
}

// Rebuild writes a replica off, and has its node make an empty one. It may fail with ErrRefused.
func (c *Catalog) Rebuild(ctx context.Context, group, number uint64) error {
	return c.submit(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Rebuild{Rebuild: &storedpb.Rebuild{Group: group, Number: number}}})
}

// CreateShards adds those of the shards that overlap no other, and their stream if
// it is new. It returns once all shards that meet the times [from, to) are active.
func (c *Catalog) CreateShards(ctx context.Context, stream string, shards []Shard, from, to int64) (*View, error) {
	if len(shards) > 0 {
		create := &storedpb.CreateShards{Stream: stream, MaxFutureMicros: DefaultMaxFuture.Microseconds()}
		for _, s := range shards {
			create.Shards = append(create.Shards, encodeShard(s))
		}
		if err := c.submit(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_CreateShards{CreateShards: create}}); err != nil {
			return nil, err
		}
	}
	allActive := func(v *View) error {
		if waiting, found := v.creating(stream, from, to); found {
			return fmt.Errorf("%w: group %d has not taken on a new shard", ErrUnavailable, waiting.Group)
		}
		return nil
	}
	if view, err := c.await(ctx, usuallySettled, allActive); err == nil || ctx.Err() != nil {
		return view, err
	}
	// Doing what the reconciler is trying to is harmless, and tells why it cannot.
	if waiting, found := c.View().creating(stream, from, to); found {
		if err := c.cluster.Activate(ctx, waiting.Group, map[uint64]lsmoctree.Shape{waiting.ID: waiting.Shape}); err != nil {
			return nil, err
		}
	}
	return c.await(ctx, settleWithin, allActive)
}

// creating finds a subdomain of a stream that meets the times [from, to), and is not active yet.
func (v *View) creating(stream string, from, to int64) (Subdomain, bool) {
	for u := range v.unsettled.Ascend {
		if u.stream == stream && u.Shape.From < to && from < u.Shape.To {
			return u.Subdomain, true
		}
	}
	return Subdomain{}, false
}

// DropStream removes a stream, and returns once its groups have removed its points.
func (c *Catalog) DropStream(ctx context.Context, name string) error {
	view, err := c.Current(ctx)
	if err != nil {
		return err
	}
	if err := view.Require(name); err != nil {
		return err
	}
	stream, _ := view.Stream(name)
	drop := &storedpb.DropStream{Name: name, Created: stream.created}
	if err := c.submit(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_DropStream{DropStream: drop}}); err != nil {
		return err
	}
	c.logger.Info("dropped a stream", "stream", name)
	var subdomains []uint64
	for shard := range view.AllShards(name) {
		for _, sub := range shard.Subdomains {
			subdomains = append(subdomains, sub.ID)
		}
	}
	for _, t := range view.Transfers {
		for _, target := range t.Targets {
			if t.Stream == name {
				subdomains = append(subdomains, target.ID)
			}
		}
	}
	slices.Sort(subdomains)
	var waiting Subdomain
	allGone := func(v *View) error {
		for u := range v.unsettled.Ascend {
			if _, ours := slices.BinarySearch(subdomains, u.ID); u.State == Dropping && (ours || u.ID > view.lastSubdomain) {
				waiting = u.Subdomain
				return fmt.Errorf("%w: the stream is dropped, but group %d has yet to remove its points", ErrUnavailable, u.Group)
			}
		}
		return nil
	}
	if _, err = c.await(ctx, usuallySettled, allGone); err == nil || ctx.Err() != nil {
		return err
	}
	if cause := c.cluster.Drop(ctx, waiting.Group, []uint64{waiting.ID}); cause != nil { // as in CreateShards
		return fmt.Errorf("%w: %w", err, cause)
	}
	_, err = c.await(ctx, settleWithin, allGone)
	return err
}
