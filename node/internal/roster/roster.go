package roster

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/octrail/octrail/internal/intern"
	"github.com/octrail/octrail/lsmoctree"
)

// overflowFor is how long it is taken that as many trees as did not fit still do not.
const overflowFor = 10 * time.Minute

// roster is not safe for concurrent use.
type roster struct {
	members []member
	places  map[*lsmoctree.Tree]uint32 // in members, of those that have not left
	newest  int64                      // the latest time at which a member begins

	ids       *intern.Table
	sightings []sighting // by number in ids
	idBytes   int64

	overflowTrees int
	overflowAt    time.Time
}

// sighting is an object's last time in any member, and which that is.
type sighting struct {
	time   int64
	member uint32
}

// member is a tree as it was enrolled.
type member struct {
	tree        *lsmoctree.Tree // nil once it has left
	changes     int64           // the tree's, or -1 if only some of its objects are enrolled
	removals    int64
	objects     int   // some may count twice
	first, last int64 // of its objects' last times

	// Each of its objects that was last seen elsewhere has a later point in another member by this time.
	// For a tree that came after later ones, that point is the object's last rather than its next.
	superseded int64
	cameLate   bool
}

// asked is a tree of a search, as it stood when that began.
type asked struct {
	*lsmoctree.Tree
	then lsmoctree.Summary
}

// isSettled reports whether its id indexes tell all.
func (a asked) isSettled() bool { return a.then.Unrolled == 0 && a.then.Deletes == 0 }

func newRoster() *roster {
	r := new(roster)
	r.reset()
	return r
}

func (r *roster) reset() {
	r.members, r.places, r.newest = nil, make(map[*lsmoctree.Tree]uint32), math.MinInt64
	r.ids, r.sightings, r.idBytes = intern.New(), nil, 0
}

func (r *roster) bytes() int64 {
	const rosterBytes, memberBytes, sightingBytes = 512, 128, 24 + intern.TextBytes
	return rosterBytes + memberBytes*int64(len(r.members)) + sightingBytes*int64(len(r.sightings)) + r.idBytes
}

// dismiss lets go of the members that have lost points. It keeps the others
// only if none of them is earlier, as when the oldest shards expire.
func (r *roster) dismiss() {
	lastLost, firstKept := int64(math.MinInt64), int64(math.MaxInt64)
	for i := range r.members {
		switch m := &r.members[i]; {
		case m.tree == nil:
		case m.tree.Summary().Removals == m.removals:
			firstKept = min(firstKept, m.first)
		default:
			delete(r.places, m.tree)
			m.tree, lastLost = nil, max(lastLost, m.last)
		}
	}
	if firstKept < lastLost || len(r.members) > 2*len(r.places) { // the second forgets objects that have expired
		r.reset()
	}
}

// isCurrent reports whether the roster has all of a tree's objects.
func (r *roster) isCurrent(t asked) bool {
	place, found := r.places[t.Tree]
	return found && r.members[place].changes == t.then.Changes
}

func (r *roster) overflows(trees []asked) bool {
	return len(trees) >= r.overflowTrees && time.Since(r.overflowAt) < overflowFor
}

// lacking returns the trees that can be enrolled and have yet to be, oldest first.
func (r *roster) lacking(trees []asked) (lacking []asked) {
	if r.overflows(trees) {
		return nil
	}
	for _, t := range trees {
		if t.isSettled() && !r.isCurrent(t) {
			lacking = append(lacking, t)
		}
	}
	slices.SortFunc(lacking, func(a, b asked) int { return cmp.Compare(a.then.First, b.then.First) })
	return lacking
}

var errOverflow = errors.New("the roster is full")

// enrollAll enrolls those of a search's trees that it lacks. If they do not fit even by themselves, it ends empty.
func (r *roster) enrollAll(ctx context.Context, trees []asked, maxBytes int64) {
	wasEmpty := len(r.places) == 0
	for _, t := range r.lacking(trees) {
		// A tree that cannot be read is left to the search, which will say why.
		switch err := r.enroll(ctx, t, maxBytes); {
		case ctx.Err() != nil:
			return
		case errors.Is(err, errOverflow):
			if r.reset(); wasEmpty {
				r.overflowTrees, r.overflowAt = len(trees), time.Now()
			} else {
				r.enrollAll(ctx, trees, maxBytes)
			}
			return
		}
	}
}

// remake enrolls its members again, and a search's trees, all in order.
func (r *roster) remake(ctx context.Context, trees []asked, maxBytes int64) {
	others, all := maps.Clone(r.places), slices.Clone(trees)
	for _, t := range trees {
		delete(others, t.Tree)
	}
	for t := range others {
		all = append(all, asked{t, t.Summary()})
	}
	if !r.overflows(all) {
		r.reset()
		r.enrollAll(ctx, all, maxBytes)
	}
}

func (r *roster) enroll(ctx context.Context, t asked, maxBytes int64) error {
	place, found := r.places[t.Tree]
	if !found {
		place, r.places[t.Tree] = uint32(len(r.members)), uint32(len(r.members))
		r.members = append(r.members, member{tree: t.Tree, removals: t.then.Removals, first: math.MaxInt64, last: math.MinInt64, superseded: math.MinInt64})
	}
	m := &r.members[place]
	if m.changes, m.objects = -1, 0; !t.then.Empty {
		m.cameLate, r.newest = m.cameLate || t.then.First < r.newest, max(r.newest, t.then.First)
	}
	var numbers []uint32
	err := t.LastTimes(ctx, func(ids []string, times []int64) error {
		numbers, m.objects = r.ids.Number(numbers[:0], ids), m.objects+len(ids)
		for i, number := range numbers {
			seen := sighting{times[i], place}
			if m.first, m.last = min(m.first, seen.time), max(m.last, seen.time); int(number) < len(r.sightings) {
				r.see(&r.sightings[number], seen)
			} else {
				r.sightings, r.idBytes = append(r.sightings, seen), r.idBytes+int64(len(ids[i]))
			}
		}
		if r.bytes() > maxBytes {
			return errOverflow
		}
		return nil
	})
	if err == nil {
		m.changes = t.then.Changes
	}
	return err
}

func (r *roster) see(known *sighting, seen sighting) {
	before, m := &r.members[known.member], &r.members[seen.member]
	switch {
	case before == m:
		known.time = max(known.time, seen.time)
	case before.tree == nil || known.time < seen.time:
		*known, before.superseded = seen, max(before.superseded, seen.time)
	case known.time > seen.time:
		m.superseded = max(m.superseded, known.time)
	default: // only their positions tell which is the last
		m.superseded = math.MaxInt64
	}
}
