package catalog

import (
	"context"
	"slices"
	"time"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/storedpb"
)

// electionWithin is how long a group has to show that it has a leader.
const electionWithin = 5 * time.Second

// checkWriteOff refuses an entry that removes or replaces a node, if a group that is
// changing its replicas cannot do without it. Raft gives each replica its vote as it
// catches up, and the catalog hears of none until all have one. So applying the
// entry can judge only the groups that are settled, and the others must be asked.
func (c *Catalog) checkWriteOff(ctx context.Context, data []byte) error {
	var entry storedpb.CatalogEntry
	if err := storedpb.Decode(data, &entry); err != nil {
		return err
	}
	id := entry.GetRegister().GetReplaces()
	if entry.GetDismiss().GetRemove() {
		id = entry.GetDismiss().GetNode()
	}
	if id == "" {
		return nil
	}
	if err := c.FullBarrier(ctx); err != nil {
		return err
	}
	view := c.View()
	n, found := view.Node(id)
	if !found || n.Removed || view.needs(id, nil) != nil { // applying it gives the answer
		return nil
	}
	for _, g := range view.Groups {
		if _, holds := g.On(id); !holds || g.Settled || !g.Ready || c.isLedWithout(ctx, g.ID, id) {
			continue
		}
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case entry.GetRegister() != nil:
			return cannotReplace(n)
		}
		return cannotSpare(n, g.ID)
	}
	return nil
}

// isLedWithout reports whether a group's leader has just heard from a majority that lacks a node.
func (c *Catalog) isLedWithout(ctx context.Context, group uint64, node string) bool {
	ctx, cancel := context.WithTimeout(ctx, electionWithin)
	defer cancel()
	for {
		if leader, voters := c.cluster.CaughtUp(ctx, group); leader != "" && !slices.Contains(voters, node) {
			return true
		}
		if !wait.For(ctx, retryEvery) {
			return false
		}
	}
}

func cannotReplace(n Node) error {
	return turnAway("its data directory is empty, but the others cannot make up what %q held; "+
		"start it on its old directory, or as a new node under another --name", n.Name)
}

func cannotSpare(n Node, group uint64) error {
	return Refuse("without %q, group %d has no majority, and could lose points; bring its other nodes back, or bring %[1]q back and drain it", n.Name, group)
}
