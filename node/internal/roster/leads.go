package roster

import "github.com/octrail/octrail/query"

// A tree is searched by id if at most one in so many of its objects is wanted.
const fewOfTree = 8

// Lead is a tree that may hold the last points of some objects.
type Lead struct {
	Tree int      // its place in the list that was given
	Only []string // unless it is nil, no other object's last point is there. The caller may change it.
}

func everyLead(trees int) []Lead {
	leads := make([]Lead, trees)
	for i := range leads {
		leads[i].Tree = i
	}
	return leads
}

// leads leaves out each current member whose objects all have a later point that the search will
// see. It also counts the leads that might have been left out, had the members come in order.
func (r *roster) leads(trees []asked, sel query.Selection) (leads []Lead, vague int) {
	from, horizon := sel.Span() // the search sees every sighting between these
	isAsked := make([]bool, len(r.members))
	for _, t := range trees {
		if place, found := r.places[t.Tree]; found {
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
		switch place := r.places[t.Tree]; {
		case !r.isCurrent(t) || lastSeen[place].areMany:
			leads = append(leads, Lead{Tree: i})
		case r.members[place].superseded >= horizon:
			if leads = append(leads, Lead{Tree: i}); r.members[place].cameLate {
				vague++
			}
		case len(lastSeen[place].ids) > 0:
			leads = append(leads, Lead{Tree: i, Only: lastSeen[place].ids})
		}
	}
	return leads, vague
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
