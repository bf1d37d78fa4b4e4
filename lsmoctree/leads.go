package lsmoctree

import (
	"context"
	"slices"

	"github.com/octrail/octrail/query"
)

const (
	// minRosterTrees is how many trees make a roster worth its memory.
	minRosterTrees = 8

	// minRosterIDs is how many ids make it worth enrolling trees, rather than asking their Bloom filters.
	minRosterIDs = 64

	// A tree is searched by id if at most one in so many of its objects is wanted.
	fewOfTree = 8
)

// Lead is a tree that may hold the last points of some objects.
type Lead struct {
	Tree int      // its place in the list that was given
	IDs  []string // if there are any, no other object's last point is there
}

// WithLeads calls search with those of some trees that may hold a selected object's last
// point in them all. Only the selection's ids and times count. If one of the trees
// has a delete meanwhile, what search found may be wrong, and it is called again, with every tree.
//
// So that objects are found without opening years of trees, the store caches where each
// was last seen. Label names that record: calls about the same objects should share one.
func (s *Store) WithLeads(ctx context.Context, label uint64, trees []*Tree, sel query.Selection, search func([]Lead) error) error {
	if len(trees) >= minRosterTrees {
		deletes := s.deletesOf(trees)
		leads, err := s.findLeads(ctx, label, trees, sel)
		if err == nil {
			err = search(leads)
		}
		if err != nil || len(leads) == len(trees) && !slices.ContainsFunc(leads, Lead.isNarrowed) || s.deletesOf(trees) == deletes {
			return err
		}
	}
	return search(everyLead(trees))
}

func (l Lead) isNarrowed() bool { return len(l.IDs) > 0 }

func everyLead(trees []*Tree) []Lead {
	leads := make([]Lead, len(trees))
	for i := range leads {
		leads[i].Tree = i
	}
	return leads
}

// deletesOf counts all that some trees have had.
func (s *Store) deletesOf(trees []*Tree) (deletes int) {
	s.engine.mu.Lock()
	defer s.engine.mu.Unlock()
	for _, t := range trees {
		deletes += t.endDeleteLocked()
	}
	return deletes
}

func (s *Store) findLeads(ctx context.Context, label uint64, trees []*Tree, sel query.Selection) ([]Lead, error) {
	e, key := s.engine, cacheKey{&s.rosters, int64(label)}
	r, _ := load(&tableFile{table: key.table, engine: e}, key.part, func() (*roster, int64, error) { return newRoster(), 0, nil })
	enrolls := len(sel.IDs) == 0 || len(sel.IDs) >= minRosterIDs
	select {
	case r.busy <- struct{}{}:
	default:
		if !enrolls {
			return everyLead(trees), nil
		}
		select {
		case r.busy <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	defer func() {
		e.sections.reweigh(key, r, r.bytes())
		<-r.busy
		if e.shareCaches(); s.closed.Load() {
			e.forget(key.table)
		}
	}()

	standings := make([]standing, len(trees))
	e.mu.Lock()
	for i, t := range trees {
		standings[i] = s.standingLocked(t)
	}
	e.mu.Unlock()
	if r.dismiss(s); enrolls {
		if err := r.update(ctx, trees, standings, e.sections.limit/2); err != nil {
			return nil, err
		}
	}
	return r.leads(trees, standings, sel), nil
}

// leads leaves out each current member whose objects all have a later point that the search will see.
func (r *roster) leads(trees []*Tree, standings []standing, sel query.Selection) (leads []Lead) {
	from, horizon := sel.Span() // the search sees every member's points between these
	isAsked := make([]bool, len(r.members))
	for _, t := range trees {
		if place, found := r.places[t]; found {
			isAsked[place] = true
		}
	}
	for place, m := range r.members {
		if !isAsked[place] && m.tree != nil && m.last >= from {
			horizon = min(horizon, m.first)
		}
	}
	lastSeen := r.lastSeen(sel.IDs, from)
	for i, t := range trees {
		switch place := r.places[t]; {
		case !r.isCurrent(t, standings[i]) || r.members[place].superseded >= horizon || lastSeen[place].areMany:
			leads = append(leads, Lead{Tree: i})
		case len(lastSeen[place].ids) > 0:
			leads = append(leads, Lead{Tree: i, IDs: lastSeen[place].ids})
		}
	}
	return leads
}

// leavers are the objects that were last seen in one member.
type leavers struct {
	ids     []string
	areMany bool // too many to list
}

// lastSeen returns, by member, those of some objects, or of all, that were last seen at or after a time.
func (r *roster) lastSeen(ids []string, from int64) []leavers {
	seen, texts := make([]leavers, len(r.members)), r.ids.Texts()
	note := func(number uint32) {
		last := r.sightings[number]
		if l := &seen[last.member]; last.time >= from && !l.areMany {
			l.ids = append(l.ids, texts[number])
			l.areMany = len(ids) == 0 && len(l.ids)*fewOfTree > r.members[last.member].objects
		}
	}
	for _, id := range ids {
		if number, found := r.ids.Find(id); found {
			note(number)
		}
	}
	for number := 0; len(ids) == 0 && number < len(texts); number++ {
		note(uint32(number))
	}
	return seen
}
