package lsmoctree

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"

	"github.com/cespare/xxhash/v2"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/point"
)

// How an octant at each level splits, the root being level 0:
//
//	0 to CubeLevel-1             in 4, by longitude and latitude
//	CubeLevel to spaceLevels-1   in 8, by longitude, latitude and time
//	spaceLevels to maxLevel-1    in 8, by a hash of the point's identity
//
// Space is the square of 2^32 units whose corner is (-180, -90), and time is the
// least power of two of microseconds that covers the tree's range.
const (
	// spaceLevels caps the depth in space and time, at cells about 20 m wide.
	// Splitting by hash below it means that even a million objects at one place
	// and time make leaves of the usual size, which nothing needs to treat apart.
	spaceLevels = 21
	maxLevel    = spaceLevels + 11

	maxCubeLevel     = 12 // about 10 km, which leaves nine levels to split time
	defaultCubeLevel = 10 // about 40 km: a city
	minFitPoints     = 100
	maxFitPoints     = 1000
)

// Shape fixes the borders of a tree's octants, for its life.
type Shape struct {
	// From and To bound the tree's times, [From, To), in microseconds since 1970.
	From, To int64

	// CubeLevel, 0 to 12, is how many times the world is quartered before time is
	// split too. Were time split from the root, a city's leaves would be a city
	// wide and a minute long.
	CubeLevel int
}

// FitShape returns the shape whose cubes are about as wide as the bulk of a
// sample, which may be nil. Stray positions do not move it.
func FitShape(from, to int64, sample *point.Batch) Shape {
	shape := Shape{From: from, To: to, CubeLevel: defaultCubeLevel}
	if sample != nil && sample.Len() >= minFitPoints {
		width := max(bulkWidth(sample.Lon), bulkWidth(sample.Lat))
		shape.CubeLevel = min(bits.LeadingZeros32(width), maxCubeLevel)
	}
	return shape
}

// bulkWidth returns the distance from the first decile to the last.
func bulkWidth(coordinates []int32) uint32 {
	sorted := make([]int32, min(len(coordinates), maxFitPoints))
	for i := range sorted {
		const scramble = 2_654_435_761 // a prime, so no row comes twice. Even steps could draw one of several objects that take turns.
		sorted[i] = coordinates[int64(i)*scramble%int64(len(coordinates))]
	}
	slices.Sort(sorted)
	tenth := len(sorted) / 10
	return uint32(sorted[len(sorted)-1-tenth] - sorted[tenth])
}

func (s Shape) validate() error {
	if s.From < point.MinTime || s.From >= s.To || s.To > point.MaxTime+1 {
		return fmt.Errorf("the times [%d, %d) are none, or are not within years 1 to 9999", s.From, s.To)
	}
	if s.CubeLevel < 0 || s.CubeLevel > maxCubeLevel {
		return fmt.Errorf("cube level %d is not from 0 to %d", s.CubeLevel, maxCubeLevel)
	}
	return nil
}

// digits sets digits[i] to the child, 0 to 7, that rows[i] belongs to in an
// octant at the given level. Stored tables depend on every bit of this.
func (s Shape) digits(digits []uint8, level int, b *point.Batch, rows []uint32) {
	digits = digits[:len(rows)]
	if level >= spaceLevels {
		for i, row := range rows {
			digits[i] = uint8(identityHash(b, row)>>(3*(level-spaceLevels))) & 7
		}
		return
	}
	spaceBit, timeBit := uint(31-level)&31, s.timeBit(level)&63
	lons, lats, times := b.Lon, b.Lat[:len(b.Lon)], b.Time[:len(b.Lon)]
	for i, row := range rows {
		x := uint32(lons[row]+geo.MaxLon) >> spaceBit & 1
		y := uint32(lats[row]+geo.MaxLat) >> spaceBit & 1
		t := uint32((times[row]-s.From)>>timeBit) & 1
		digits[i] = uint8(x | y<<1 | t<<2)
	}
}

// timeBit returns the bit of (time - From) that splits an octant at the given
// level. Where time is not split, that is the sign bit, which is always 0.
func (s Shape) timeBit(level int) uint {
	bit := bits.Len64(uint64(s.To-s.From-1)) - 1 - (level - s.CubeLevel)
	if level < s.CubeLevel || bit < 0 {
		return 63
	}
	return uint(bit)
}

func identityHash(b *point.Batch, row uint32) uint64 {
	var key [24]byte
	binary.LittleEndian.PutUint64(key[0:], xxhash.Sum64String(b.IDs[b.ID[row]]))
	binary.LittleEndian.PutUint64(key[8:], uint64(b.Time[row]))
	binary.LittleEndian.PutUint32(key[16:], uint32(b.Lon[row]))
	binary.LittleEndian.PutUint32(key[20:], uint32(b.Lat[row]))
	return xxhash.Sum64(key[:])
}

// splitter deals rows out to an octant's children. It keeps its buffers.
type splitter struct {
	shape  Shape
	digits []uint8
	spare  []uint32
}

// split reorders rows by child, keeping their order within each, and returns
// each child's part of them.
func (s *splitter) split(level int, b *point.Batch, rows []uint32) (children [8][]uint32) {
	s.digits = resize(s.digits, len(rows))
	s.shape.digits(s.digits, level, b, rows)
	var counts, next [8]int
	for _, digit := range s.digits {
		counts[digit&7]++
	}
	start := 0
	for digit, n := range counts {
		next[digit], children[digit] = start, rows[start:start+n:start+n]
		if start += n; n == len(rows) {
			return children
		}
	}
	s.spare = append(s.spare[:0], rows...)
	for i, digit := range s.digits {
		rows[next[digit&7]] = s.spare[i]
		next[digit&7]++
	}
	return children
}

// resize returns a slice of n elements with any contents, reusing s if it can.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }
