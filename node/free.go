package node

import (
	"context"
	"time"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/catalog"
)

// A replica with no room cannot log the drop that would give it some, nor take the
// snapshot that would empty its log. Deleting it frees the room, so it is rebuilt.
const (
	// droppedPatience is for one that holds dropped points, which the new one will not.
	droppedPatience = 3 * time.Second
	// stalledPatience is for any other, which gains only what its log takes beyond tables.
	stalledPatience = time.Minute
	// Both double with each rebuild that does not help, so many times.
	maxDoublings = 8
)

// jam is the history of one group's replicas on a full disk.
type jam struct {
	droppedFor, stalledFor time.Duration
	rebuilds               int // since one last had room and kept up
}

// replicaRoom is one look at a replica.
type replicaRoom struct{ full, holdsDropped, stalled, keepsUp bool }

// isDue takes in a look, and the time since the last, and reports whether to rebuild the replica.
func (j *jam) isDue(now replicaRoom, elapsed time.Duration) bool {
	if !now.full && now.keepsUp {
		j.rebuilds = 0
	}
	if j.droppedFor += elapsed; !now.full || !now.holdsDropped {
		j.droppedFor = 0
	}
	if j.stalledFor += elapsed; !now.full || !now.stalled {
		j.stalledFor = 0
	}
	doublings := min(j.rebuilds, maxDoublings)
	return j.droppedFor >= droppedPatience<<doublings || j.stalledFor >= stalledPatience<<doublings
}

func (j *jam) rebuilt() { *j = jam{rebuilds: j.rebuilds + 1} }

// keepFreeing has the replicas that a full disk has jammed rebuilt, until ctx ends.
func (n *Node) keepFreeing(ctx context.Context) {
	jams := make(map[uint64]jam)
	for wait.For(ctx, mendEvery) {
		view, full := n.view(), n.disk.Full()
		isDropped := func(uint64) bool { return false }
		if full {
			isDropped = view.Dropped()
		}
		for _, placed := range view.Groups {
			g, j := n.replicas.group(placed.ID), jams[placed.ID]
			if g == nil {
				continue
			}
			now := replicaRoom{full: full, holdsDropped: g.HoldsDropped(isDropped), stalled: g.Stalled(), keepsUp: g.Ready()}
			if j.isDue(now, mendEvery) && n.giveUp(ctx, placed) {
				j.rebuilt()
			}
			jams[placed.ID] = j
		}
	}
}

// giveUp has the catalog write this node's replica off, if a majority of its group
// keeps up and has room without it, and reports whether it did.
func (n *Node) giveUp(ctx context.Context, placed catalog.Group) bool {
	ctx, cancel := context.WithTimeout(ctx, reopenAfter)
	defer cancel()
	_, voters := n.router.CaughtUp(ctx, placed.ID)
	others := 0
	for _, node := range voters {
		if node != n.id && !n.isFull(node) {
			others++
		}
	}
	own, found := placed.On(n.id)
	if !found || 2*others <= len(placed.Nodes()) || n.catalog.Load().Rebuild(ctx, placed.ID, own.Number) != nil {
		return false
	}
	n.logger.Warn("a replica has no room to go on; deleting it to free the disk, and copying it again from the others", "group", placed.ID)
	return true
}
