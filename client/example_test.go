package client_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/geo"
	"github.com/octrail/octrail/node"
	"github.com/octrail/octrail/point"
	"github.com/octrail/octrail/query"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// This example runs its own node. To reach a server, set Config.Addrs instead of Config.Dial.
func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "octrail")
	check(err)
	n, err := node.Start(ctx, node.Config{Dir: dir})
	check(err)
	c, err := client.New(client.Config{Dial: n.Dial})
	check(err)
	defer func() { check(errors.Join(c.Close(), n.Close(), os.RemoveAll(dir))) }()

	w := c.NewWriter(ctx, "ships", client.WriterOptions{
		OnReject: func(p point.Point, why point.Reason) { fmt.Println("rejected", p.ID+":", why) },
	})
	noon := time.Date(2024, 1, 31, 12, 0, 0, 0, time.UTC)
	for _, p := range []point.Point{
		{ID: "ferry", Time: noon, Lon: -74.02, Lat: 40.69, Attrs: map[string]point.Value{"SOG": point.Float(14.5)}},
		{ID: "ferry", Time: noon.Add(time.Minute), Lon: -74.03, Lat: 40.68, Attrs: map[string]point.Value{"SOG": point.Float(15)}},
		{ID: "tanker", Time: noon, Lon: -73.5, Lat: 40.3},
		{ID: "tug", Time: noon, Lon: 181, Lat: 91},
	} {
		check(w.Write(p))
	}
	check(w.Close()) // every point is now durable or rejected

	harbour, err := geo.NewBox(-74.1, 40.6, -74, 40.7)
	check(err)
	result, err := c.Query(ctx, "ships", query.Selection{Box: &harbour, From: &noon}, client.QueryOptions{Order: client.ByTime})
	check(err)
	for p, err := range result.Points() {
		check(err)
		fmt.Println(p.ID, p.Time.Format(time.TimeOnly), p.Lon, p.Lat, p.Attrs["SOG"])
	}
	// Output:
	// rejected tug: longitude out of range (-180 to 180)
	// ferry 12:00:00 -74.02 40.69 14.5
	// ferry 12:01:00 -74.03 40.68 15
}
