package lsmoctree

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/octrail/octrail/internal/intern"
)

// roster says in which of some trees each object was last seen. It is made from
// their id indexes when a search wants it, and lives in the cache: no write keeps it up.
//
// What it says rests on points that were there when their trees were enrolled. A write
// takes none away, so it spoils only what is said of the tree that it went to. A
// delete may, and then all that it says of earlier trees is void.
type roster struct {
	busy chan struct{} // holds a token while the rest is in use

	members []member
	places  map[*Tree]uint32 // in members, of those that have not left

	ids       *intern.Table
	sightings []sighting // by number in ids
	idBytes   int64
}

// sighting is an object's last time in any member, and which that is.
type sighting struct {
	time   int64
	member uint32
}

// member is a tree as it was enrolled.
type member struct {
	tree        *Tree // nil once it has left
	changes     int64 // the tree's, or -1 if only some of its objects are enrolled
	endDelete   int
	first, last int64
	objects     int // in its largest table

	// Each of its objects that was last seen elsewhere has a later point in another member by this time.
	superseded int64
}

// standing is the state of a tree that matters to a roster.
type standing struct {
	changes   int64
	endDelete int
	first     int64
	isInStore bool
	isSettled bool // its id indexes tell all: it has no C0, and no delete to apply
}

func (s *Store) standingLocked(t *Tree) standing {
	if s.trees[t.id] != t {
		return standing{}
	}
	all, _ := t.boundsLocked()
	hasC0 := slices.ContainsFunc(t.runs, func(r *run) bool { return r.table == nil })
	return standing{t.changes, t.endDeleteLocked(), all.first, true, !hasC0 && len(t.deletes) == 0 && !t.damagedLocked()}
}

func newRoster() *roster {
	r := &roster{busy: make(chan struct{}, 1)}
	r.reset()
	return r
}

func (r *roster) reset() {
	r.members, r.places, r.ids, r.sightings, r.idBytes = nil, make(map[*Tree]uint32), intern.New(), nil, 0
}

func (r *roster) bytes() int64 {
	const memberBytes, sightingBytes = 128, 24
	return memberBytes*int64(len(r.members)) + (sightingBytes+intern.TextBytes)*int64(len(r.sightings)) + r.idBytes
}

// dismiss lets go of the members that have left the store or had a delete. It keeps
// the others only if none of them is earlier, as when the oldest shards expire.
func (r *roster) dismiss(s *Store) {
	lastLost, firstKept := int64(math.MinInt64), int64(math.MaxInt64)
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	for i := range r.members {
		switch m := &r.members[i]; {
		case m.tree == nil:
		case s.trees[m.tree.id] == m.tree && m.tree.endDeleteLocked() == m.endDelete:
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
func (r *roster) isCurrent(t *Tree, now standing) bool {
	place, found := r.places[t]
	return found && now.isInStore && r.members[place].changes == now.changes
}

// update enrolls the settled trees that it lacks, up to a number of bytes. It fails only if ctx ends.
func (r *roster) update(ctx context.Context, trees []*Tree, standings []standing, maxBytes int64) error {
	var settled []int
	lacking := 0
	for i, now := range standings {
		if now.isSettled {
			if settled = append(settled, i); !r.isCurrent(trees[i], now) {
				lacking++
			}
		}
	}
	if lacking == 0 || r.bytes() >= maxBytes {
		return nil
	}
	// In order of time, a tree is superseded by its objects' next points. Out of
	// order it is by their last, which is of no use to a search of the past.
	if lacking > len(r.places) {
		r.reset()
	}
	slices.SortFunc(settled, func(a, b int) int { return cmp.Compare(standings[a].first, standings[b].first) })
	for _, i := range settled {
		if !r.isCurrent(trees[i], standings[i]) && r.bytes() < maxBytes {
			// A tree that cannot be read is left to the search, which will say why.
			trees[i].markDamaged(r.enroll(ctx, trees[i], maxBytes))
		}
	}
	return ctx.Err()
}

func (r *roster) enroll(ctx context.Context, t *Tree, maxBytes int64) error {
	e := t.store.engine
	e.mu.Lock()
	now := t.store.standingLocked(t)
	view, err := t.viewLocked(t.runs)
	e.mu.Unlock()
	if err != nil {
		return err
	}
	defer view.release()
	place, found := r.places[t]
	if !now.isSettled || found && r.members[place].endDelete != now.endDelete {
		return nil
	}
	if !found {
		place, r.places[t] = uint32(len(r.members)), uint32(len(r.members))
		r.members = append(r.members, member{tree: t, endDelete: now.endDelete, first: math.MaxInt64, last: math.MinInt64, superseded: math.MinInt64})
	}
	m := &r.members[place]
	m.changes = -1
	for _, l := range view.layers {
		m.first, m.last = min(m.first, l.table.bounds.first), max(m.last, l.table.bounds.last)
		if err := r.enrollTable(ctx, &tableFile{table: l.table, engine: e}, place, maxBytes); err != nil || r.bytes() >= maxBytes {
			return err
		}
	}
	m.changes = now.changes
	return nil
}

// enrollTable reads past the cache, which years of dictionaries would only flush.
func (r *roster) enrollTable(ctx context.Context, f *tableFile, place uint32, maxBytes int64) error {
	defer f.close()
	d, _, err := readSection(f, idDirectorySection, decodeIDDirectory)
	if err != nil {
		return err
	}
	m := &r.members[place]
	m.objects = max(m.objects, len(d.pages)*d.perPage)
	var numbers []uint32
	for n := 0; n < len(d.pages) && r.bytes() < maxBytes; n++ {
		page, _, err := f.readPage(d, n)
		if err = cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		ids, times := page.ids[:0], page.index.last[:0]
		for i, id := range page.ids {
			if len(page.index.list(uint32(i))) > 0 {
				ids, times = append(ids, id), append(times, page.index.last[i])
			}
		}
		numbers = r.ids.Number(numbers[:0], ids)
		for i, number := range numbers {
			if int(number) == len(r.sightings) {
				r.sightings, r.idBytes = append(r.sightings, sighting{times[i], place}), r.idBytes+int64(len(ids[i]))
			} else {
				r.see(&r.sightings[number], sighting{times[i], place})
			}
		}
	}
	return nil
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
