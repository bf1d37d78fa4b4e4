package main

import (
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
)

// compareHotSpots follows a hot spot in ten groups by each policy: in a slow stream, whose
// shards outlast a jump, and in a fast one, whose shards are as short as they can be.
func compareHotSpots(w io.Writer, length time.Duration) {
	const groups = 10
	var headed bool
	for _, perSecond := range []float64{5000, 500_000} {
		for _, hot := range []struct {
			name string
			path path
		}{{"jumps", jumping}, {"drifts", drifting}} {
			for p, name := range []string{fixedCuts: "fixed cuts", newCuts: "each shard cut anew", transfers: "that, and transfers"} {
				columns := []string{"points a second; the hot spot; what is done"}
				cells := []string{fmt.Sprintf("%s; %s; %s", humanize.Commaf(perSecond), hot.name, name)}
				for _, f := range runStream(newCluster(groups), policy(p), perSecond, hot.path, length).outcome() {
					columns, cells = append(columns, f.name), append(cells, f.text)
				}
				if !headed {
					printHeader(w, "a hot spot in ten groups", columns...)
					headed = true
				}
				printRow(w, cells...)
			}
		}
	}
}
