package check

import (
	"strconv"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// Feed is all that one client.Writer will send. Each point follows from its feed, its
// number and its version, so a history need only say how many batches were sent and
// how many acknowledged.
//
// Batch k brings BatchPoints new points, and rewrites those that the Rewrites batches
// before it brought. A point's version is the batch that wrote it. Its last version
// then stays for good, so a rewrite that lands out of order is not covered up by the next.
type Feed struct {
	Number   int // differs between the feeds of a stream
	Rewrites int
}

// BatchPoints is how many points each batch adds.
const BatchPoints = 32

const (
	objects = 16 // of each feed

	// Eras are where points lie in time. Each is three times as far back as the last,
	// which is too far for that one's shard, and a feed reaches one more every
	// eraPoints. So shards are made throughout a run.
	Eras      = 10
	eraPoints = 3000
	eraMicros = 1 << 32

	// Towns are where points lie in space.
	Towns     = 5
	townUnits = 1 << 22 // about 0.4 degrees
)

// Era returns the times of an era.
func Era(era int) (from, to time.Time) {
	return time.UnixMicro(eraStart(era)).UTC(), time.UnixMicro(eraStart(era) + eraMicros).UTC()
}

func eraStart(era int) int64 {
	const newest, step = 372_000 * eraMicros, 32 * eraMicros // in 2020; 38 hours
	back := int64(step)
	for range era {
		back *= 3
	}
	return newest - back
}

// Town returns the box of a town.
func Town(town int) geo.Box {
	corner := [Towns][2]int32{{-74e7, 40e7}, {116e7, 39e7}, {-2e6, -2e6}, {18e7, -34e7}, {179e7, -17e7}}[town]
	return geo.Box{West: corner[0], South: corner[1], East: corner[0] + townUnits, North: corner[1] + townUnits}
}

// Object returns the id of the object that a point belongs to.
func (f Feed) Object(n int) string { return strconv.Itoa(f.Number*objects + n%objects) }

// place is the part of a point's identity that is not its id.
type place struct {
	time     int64
	lon, lat int32
}

func (f Feed) place(n int) place {
	h := scramble(uint64(f.Number)<<32 | uint64(n))
	era, town := int(h>>56)%min(1+n/eraPoints, Eras), Town(int(h>>48&0xff)%Towns)
	return place{
		time: eraStart(era) + int64(uint32(n)*2654435761), // an odd factor, so no two points share a time
		lon:  town.West + int32(h%townUnits),
		lat:  town.South + int32(h>>24%townUnits),
	}
}

// scramble is the last step of SplitMix64.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// The attributes of a point.
const (
	numberAttr  = "n"
	versionAttr = "version"
	noteAttr    = "note"
	oddAttr     = "odd" // only odd versions have it, so a rewrite must also take it away
)

type attr struct {
	name  string
	value point.Value
}

func attrsOf(n, version int) [4]attr {
	const text = "Sphinx of black quartz, judge my vow! Pack my box with five dozen liquor jugs. How vexingly quick daft zebras jump."
	h := scramble(uint64(n)<<32 | uint64(version))
	var odd point.Value
	if version%2 == 1 {
		odd = point.Float(float64(h>>40) / 8)
	}
	return [...]attr{
		{numberAttr, point.Int(int64(n))},
		{versionAttr, point.Int(int64(version))},
		{noteAttr, point.Text(text[h%32 : 64+h>>8%48])},
		{oddAttr, odd},
	}
}

// Batch returns the feed's kth batch, counting from 0.
func (f Feed) Batch(k int) *point.Batch {
	b := new(point.Batch)
	for n := max(k-f.Rewrites, 0) * BatchPoints; n < (k+1)*BatchPoints; n++ {
		f.appendPoint(b, n, k)
	}
	return b
}

func (f Feed) appendPoint(b *point.Batch, n, version int) {
	at := f.place(n)
	b.AppendFixed(f.Object(n), at.time, at.lon, at.lat)
	for _, a := range attrsOf(n, version) {
		if a.value.Kind() != point.KindAbsent {
			b.AddAttr(a.name).Append(b.Len()-1, a.value)
		}
	}
}
