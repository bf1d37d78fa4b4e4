package catalog

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/octrail/octrail/node/internal/storedpb"
)

// Transfer replaces subdomains of one shard by others that cover the same space.
// The shard lists the sources until the transfer has ended.
type Transfer struct {
	ID               uint64
	Stream           string
	Sources, Targets []Subdomain
	State            TransferState
	Reason           string
	Failure          string // why it was aborted
	token            uint64
}

// TransferState is a step in a transfer's life. The numbers are stored.
type TransferState uint8

// The states. Committed and Aborted compete, and the first to be applied wins.
const (
	Planned TransferState = iota + 1
	Copying               // one mover has claimed it, and no other may copy
	Committed
	Aborted
	Ended  // only for Advance: a transfer that has ended keeps the state before
	Thawed // only for Advance: one source of an aborted transfer takes writes again, from the next turn
)

func (s TransferState) String() string {
	return map[TransferState]string{Planned: "waiting its turn", Copying: "copying", Committed: "finishing", Aborted: "being undone"}[s]
}

// String says what the transfer does.
func (t Transfer) String() string {
	list := func(subs []Subdomain, describe func(Subdomain) string) string {
		var words []string
		for _, sub := range subs {
			words = append(words, describe(sub))
		}
		return strings.Join(words, " and ")
	}
	verb := "move subdomain"
	if len(t.Sources) > 1 {
		verb = "merge subdomains"
	} else if len(t.Targets) > 1 {
		verb = "split subdomain"
	}
	placed := func(sub Subdomain) string {
		if sub.ID == 0 { // it has not begun
			return fmt.Sprint("group ", sub.Group)
		}
		return fmt.Sprintf("%d in group %d", sub.ID, sub.Group)
	}
	return fmt.Sprintf("%s %s (%s) to %s", verb, list(t.Sources, placed), t.Stream, list(t.Targets, placed))
}

// Transfer finds one that is under way.
func (v *View) Transfer(id uint64) (Transfer, bool) {
	return find(v.Transfers, func(t Transfer) bool { return t.ID == id })
}

// Outcome finds one of the last few that have ended.
func (v *View) Outcome(id uint64) (Transfer, bool) {
	return find(v.ended, func(t Transfer) bool { return t.ID == id })
}

// TransferOf finds the transfer that a subdomain is a source of.
func (v *View) TransferOf(subdomain uint64) (Transfer, bool) {
	return find(v.Transfers, func(t Transfer) bool { return slices.ContainsFunc(t.Sources, hasID(subdomain)) })
}

func hasID(id uint64) func(Subdomain) bool { return func(s Subdomain) bool { return s.ID == id } }

func (v *View) withToken(token uint64) (Transfer, bool) {
	return find(slices.Concat(v.Transfers, v.ended), func(t Transfer) bool { return t.token == token })
}

// Begin records a transfer, for the mover on the catalog's leader to carry out, and
// returns it with its ids. It may fail with ErrRefused.
func (c *Catalog) Begin(ctx context.Context, t Transfer) (Transfer, error) {
	t.token = rand.Uint64()
	if err := c.submit(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Begin{Begin: encodeTransfer(t)}}); err != nil {
		return t, err
	}
	begun, found := c.View().withToken(t.token)
	if !found {
		return t, fmt.Errorf("%w: it has lost track of the transfer", ErrUnavailable)
	}
	return begun, nil
}

// Advance takes a transfer to a state. It fails with ErrRefused unless that follows the one it is in.
func (c *Catalog) Advance(ctx context.Context, id uint64, to TransferState, failure string) error {
	advance := &storedpb.Advance{Transfer: id, To: storedpb.TransferState(to), Failure: strings.ToValidUTF8(failure, "?")}
	return c.submit(ctx, &storedpb.CatalogEntry{Change: &storedpb.CatalogEntry_Advance{Advance: advance}})
}
