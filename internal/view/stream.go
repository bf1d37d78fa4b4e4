package view

import (
	"fmt"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/internal/output"
)

// Stream is a stream as it is printed. One with no points has no first,
// last or bbox.
type Stream struct {
	Name       string    `json:"name"`
	Points     int64     `json:"points"`
	Bytes      int64     `json:"bytes"`
	First      string    `json:"first,omitempty"`
	Last       string    `json:"last,omitempty"`
	BBox       []float64 `json:"bbox,omitempty"`
	Attrs      []string  `json:"attrs"`
	Shards     int       `json:"shards"`
	Subdomains int       `json:"subdomains"`
	MaxFuture  string    `json:"max_future"`
	Retention  string    `json:"retention"`
	Cutoff     string    `json:"cutoff,omitempty"`
	Damage     string    `json:"damage,omitempty"`
}

// OfStream returns the view of a stream.
func OfStream(s client.Stream) Stream {
	v := Stream{
		Name: s.Name, Points: s.Points, Bytes: s.Bytes, Attrs: list(s.Attrs), Damage: s.Damage,
		Shards: s.Shards, Subdomains: s.Subdomains, MaxFuture: output.Duration(s.MaxFuture), Retention: Retention(s.Retention),
	}
	if !s.Cutoff.IsZero() {
		v.Cutoff = output.Time(s.Cutoff)
	}
	if e := s.Extent; s.Points > 0 {
		v.First, v.Last = output.Time(s.First), output.Time(s.Last)
		v.BBox = []float64{geo.Degrees(e.West), geo.Degrees(e.South), geo.Degrees(e.East), geo.Degrees(e.North)}
	}
	return v
}

// OfStreams returns the view of each.
func OfStreams(streams []client.Stream) []Stream {
	views := []Stream{}
	for _, s := range streams {
		views = append(views, OfStream(s))
	}
	return views
}

// Forever is how a retention of 0 is read and printed.
const Forever = "forever"

// Retention returns one as `stream set` takes it.
func Retention(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d == 0:
		return Forever
	case d%day == 0:
		return fmt.Sprintf("%dd", d/day)
	}
	return output.Duration(d)
}

// Subdomain is a part of a stream.
type Subdomain struct {
	ID          uint64 `json:"id"`
	From        string `json:"from"`
	To          string `json:"to"`
	HilbertFrom uint64 `json:"hilbert_from"`
	HilbertTo   uint64 `json:"hilbert_to"`
	Group       uint64 `json:"group"`
	Points      int64  `json:"points"`
	Bytes       int64  `json:"bytes"`
}

// OfSubdomains returns the view of each.
func OfSubdomains(subdomains []client.Subdomain) []Subdomain {
	views := []Subdomain{}
	for _, s := range subdomains {
		views = append(views, Subdomain{s.ID, output.Time(s.From), output.Time(s.To), s.HilbertFrom, s.HilbertTo, s.Group, s.Points, s.Bytes})
	}
	return views
}
