package watch

import (
	"cmp"
	"math"
	"slices"
)

// finished is the index of a group that has been removed, and had nothing more to give.
const finished = math.MaxUint64

// cursor is a place in the log of every group that there has been or will be. Groups
// are numbered from 1 as they are made. A cursor never changes, so copies may share memory.
type cursor struct {
	known  uint64  // later groups are at their start
	places []place // by group; the known ones that are not here are finished
}

type place struct{ group, index uint64 }

func (c cursor) find(group uint64) (int, bool) {
	return slices.BinarySearchFunc(c.places, group, func(p place, group uint64) int { return cmp.Compare(p.group, group) })
}

// index returns that of the last entry that has been seen of a group.
func (c cursor) index(group uint64) uint64 {
	if i, found := c.find(group); found {
		return c.places[i].index
	}
	if group <= c.known {
		return finished
	}
	return 0
}

// with sets the index of a group that is known, or is the next.
func (c cursor) with(group, index uint64) cursor {
	i, found := c.find(group)
	places := slices.Clone(c.places)
	if found {
		places = slices.Delete(places, i, i+1)
	}
	if index != finished {
		places = slices.Insert(places, i, place{group, index})
	}
	return cursor{known: max(c.known, group), places: places}
}

// max returns what the two have seen between them.
func (c cursor) max(other cursor) cursor {
	both := cursor{known: max(c.known, other.known)}
	for group := uint64(1); group <= both.known; group++ {
		if index := max(c.index(group), other.index(group)); index != finished {
			both.places = append(both.places, place{group, index})
		}
	}
	return both
}

func (c cursor) equal(other cursor) bool {
	return c.known == other.known && slices.Equal(c.places, other.places)
}
