package mover

import (
	"time"

	"github.com/octrail/octrail/node/internal/group"
)

// A subdomain's rate is the lesser of those over two spans, so that it rises only
// with a load that lasts, and falls as soon as one ends.
const (
	shortSpan = 6 * time.Second
	longSpan  = 12 * time.Second
)

// meter turns the subdomains' counters into rates.
type meter struct {
	readings  []reading            // oldest first; only the first is older than longSpan
	lastWrite map[uint64]time.Time // or when the subdomain was first seen
}

type reading struct {
	at    time.Time
	loads map[uint64]group.Load
}

func (m *meter) add(next reading) {
	lastWrite := make(map[uint64]time.Time, len(next.loads))
	for id, load := range next.loads {
		lastWrite[id] = next.at
		if at, known := m.lastWrite[id]; known && m.latest().loads[id].Written == load.Written {
			lastWrite[id] = at
		}
	}
	m.lastWrite = lastWrite
	if n := len(m.readings); n > 1 && next.at.Sub(m.readings[n-2].at) < surveyEvery {
		m.readings = m.readings[:n-1] // surveys in quick succession would fill the memory
	}
	m.readings = append(m.readings, next)
	m.readings = m.readings[m.before(longSpan):]
}

func (m *meter) latest() reading { return m.readings[len(m.readings)-1] }

// before returns the place of the last reading that is at least so much older than the latest, or 0.
func (m *meter) before(span time.Duration) (i int) {
	for i+1 < len(m.readings) && m.latest().at.Sub(m.readings[i+1].at) >= span {
		i++
	}
	return i
}

// rates returns the points written and read a second.
func (m *meter) rates(id uint64) (writes, reads float64) {
	shortWrites, shortReads := m.ratesSince(m.before(shortSpan), id)
	longWrites, longReads := m.ratesSince(0, id)
	return min(shortWrites, longWrites), min(shortReads, longReads)
}

func (m *meter) ratesSince(first int, id uint64) (writes, reads float64) {
	now := m.latest()
	seconds := now.at.Sub(m.readings[first].at).Seconds()
	for _, r := range m.readings[first:] {
		if then, found := r.loads[id]; found && seconds > 0 {
			// Each replica counts its own reads, so a new leader's count may be lower.
			return float64(now.loads[id].Written-then.Written) / seconds, float64(max(now.loads[id].Read-then.Read, 0)) / seconds
		}
	}
	return 0, 0
}
