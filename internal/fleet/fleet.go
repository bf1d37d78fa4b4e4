package fleet

import (
	"cmp"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/octrail/octrail/point"
)

// The centre of the city, in degrees. Nearly all fixes lie within 0.3° of it.
const (
	CentreLon = -99.1332
	CentreLat = 19.4326
)

// Of every thousand fixes, so many arrive late and so many arrive again later.
const (
	latePerMille     = 10
	repeatedPerMille = 5
)

// Config describes a fleet and how long it is followed.
type Config struct {
	Seed     uint64
	Rows     int           // in all batches together, repeats included
	Objects  int           // default 1,000; their ids are the numbers from 1
	Start    time.Time     // default 2024-03-04T06:00:00Z
	Interval time.Duration // between an object's fixes, in whole seconds; default 30 s

	// Attrs adds kind (text), speed (float, m/s), heading (integer, absent at a
	// stop) and, on the second arrival of a fix, resent (bool). A repeat then
	// differs from its original, so it shows which of the two a store kept.
	Attrs bool
}

// Batches yields the fleet's fixes in roughly time order, size rows at a time.
// The caller may keep the batches.
func (c Config) Batches(size int) iter.Seq[*point.Batch] {
	return func(yield func(*point.Batch) bool) {
		f := newFleet(c)
		for left := c.Rows; left > 0; left -= size {
			b := new(point.Batch)
			for range min(size, left) {
				f.next().appendTo(b, c.Attrs)
			}
			if !yield(b) {
				return
			}
		}
	}
}

type fleet struct {
	rand     *rand.Rand
	city     city
	vehicles []vehicle
	start    int64 // Unix seconds
	interval int64 // seconds
	taken    int64 // fixes so far; vehicles take them in turn

	// held are fixes on their way. One leaves when another takes its slot, which
	// makes delays of some tens of intervals, with a long tail.
	held []fix
	due  fix // the one that has just left, if any
}

func newFleet(c Config) *fleet {
	if c.Start.IsZero() {
		c.Start = time.Date(2024, time.March, 4, 6, 0, 0, 0, time.UTC)
	}
	objects := cmp.Or(c.Objects, 1000)
	r := rand.New(rand.NewPCG(c.Seed, 0))
	f := &fleet{
		rand:     r,
		city:     newCity(r),
		start:    c.Start.Unix(),
		interval: max(1, int64(cmp.Or(c.Interval, 30*time.Second)/time.Second)),
		held:     make([]fix, objects/4+1),
	}
	for n := range objects {
		f.vehicles = append(f.vehicles, newVehicle(n+1, &f.city, r))
	}
	return f
}

// next returns the next fix to arrive.
func (f *fleet) next() fix {
	for {
		if arrived := f.due; arrived.vehicle != nil {
			f.due = fix{}
			return arrived
		}
		fresh := f.take()
		switch chance := f.rand.IntN(1000); {
		case chance < latePerMille:
			f.hold(fresh)
		case chance < latePerMille+repeatedPerMille:
			again := fresh
			again.resent = true
			f.hold(again)
			return fresh
		default:
			return fresh
		}
	}
}

func (f *fleet) hold(x fix) {
	slot := &f.held[f.rand.IntN(len(f.held))]
	f.due, *slot = *slot, x
}

// take moves the vehicle whose turn it is and returns its fix.
func (f *fleet) take() fix {
	objects := int64(len(f.vehicles))
	v := &f.vehicles[f.taken%objects]
	x := v.advance(f.interval, &f.city, f.rand)
	// Clocks are not metronomes, but the slip is less than an interval, so an
	// object never has two fixes in one second.
	x.seconds = f.start + f.taken*f.interval/objects + f.rand.Int64N(min(3, f.interval))
	f.taken++
	return x
}

type fix struct {
	vehicle *vehicle
	seconds int64
	at      place
	speed   float64
	heading int64
	resent  bool
}

func (x fix) appendTo(b *point.Batch, attrs bool) {
	row := b.Len()
	b.AppendFixed(x.vehicle.id, x.seconds*1e6, x.at.lon(), x.at.lat())
	if !attrs {
		return
	}
	b.AddAttr("kind").Append(row, point.Text(x.vehicle.kind))
	b.AddAttr("speed").Append(row, point.Float(x.speed))
	if x.speed > 0 {
		b.AddAttr("heading").Append(row, point.Int(x.heading))
	}
	if x.resent {
		b.AddAttr("resent").Append(row, point.Bool(true))
	}
}
