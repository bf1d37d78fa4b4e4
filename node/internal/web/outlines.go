package web

import (
	"context"
	"net/http"
	"time"

	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/hilbert"
	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/params"
	"github.com/octrail/octrail/internal/question"
	"github.com/octrail/octrail/internal/view"
)

func outlinesRoute() route {
	return route{
		method: http.MethodGet, pattern: streamPath + "/outlines", name: "outlineSubdomains",
		summary: "Draw the subdomains that hold a time, as GeoJSON polygons",
		params:  []question.Param{{Name: "at", Help: "the time `T` (default now)"}},
		replies: []string{output.FormatGeoJSON.MediaType()}, handle: outlineSubdomains,
	}
}

type outlines struct {
	Type     string    `json:"type"`
	Features []outline `json:"features"`
}

type outline struct {
	Type       string         `json:"type"`
	Properties view.Subdomain `json:"properties"`
	Geometry   multiPolygon   `json:"geometry"`
}

type multiPolygon struct {
	Type        string           `json:"type"`
	Coordinates [][][][2]float64 `json:"coordinates"`
}

func outlineSubdomains(ctx context.Context, c *call) error {
	at := time.Now()
	text, given, err := c.values.Text("at")
	if given && err == nil {
		at, err = params.Time(text, at)
	}
	if err != nil {
		return badRequest(err)
	}
	subdomains, err := c.api.client.Subdomains(ctx, c.stream)
	if err != nil {
		return err
	}
	all := outlines{"FeatureCollection", []outline{}}
	for i, described := range view.OfSubdomains(subdomains) {
		if s := subdomains[i]; !at.Before(s.From) && at.Before(s.To) {
			all.Features = append(all.Features, outline{"Feature", described, polygonsOf(hilbert.Range{From: s.HilbertFrom, To: s.HilbertTo})})
		}
	}
	c.reply.header().Set("Content-Type", output.FormatGeoJSON.MediaType())
	return view.Write(c.reply, all)
}

func polygonsOf(r hilbert.Range) multiPolygon {
	polygons := [][][][2]float64{}
	for _, ring := range r.Outline() {
		degrees := make([][2]float64, len(ring))
		for i, p := range ring {
			degrees[i] = [2]float64{geo.Degrees(p.Lon), geo.Degrees(p.Lat)}
		}
		polygons = append(polygons, [][][2]float64{degrees})
	}
	return multiPolygon{"MultiPolygon", polygons}
}
