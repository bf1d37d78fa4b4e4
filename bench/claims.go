package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	"github.com/octrail/octrail/bench/overlay"
)

// treeBatches is what one tree is given: the 4 million points that a shard is cut to hold.
const treeBatches = 4_000_000 / batchRows

// claims sets the ideas of the paper against their plain alternatives, and prints
// each table as it is made. It must run in the repository's root.
func (b *bench) claims(ctx context.Context, dir string) error {
	binary, data := filepath.Join(dir, "claims"), filepath.Join(dir, "first-shard.csv")
	if err := overlay.Build(ctx, ".", "bench", binary, append(engineEdits(), overlay.Edit{File: "bench/knobs.go", New: knobsSource})); err != nil {
		return err
	}
	if err := writeData(data, b.batches[:min(len(b.batches), treeBatches)]); err != nil {
		return err
	}
	if err := runAloud(ctx, binary, data, dir); err != nil {
		return err
	}
	b.compareCuts(os.Stdout)
	defer fmt.Println() // the report follows
	return runAloud(ctx, "go", "run", "./node/internal/simulation", "-hotspot")
}

func runAloud(ctx context.Context, program string, args ...string) error {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stdout, os.Stderr
	return cmd.Run()
}

// knobs are what engineEdits add to package lsmoctree. They are turned while no engine runs.
type knobs struct {
	leafPoints   *int
	rewrite      *bool         // merges decode every leaf, and copy none
	decodedBytes *atomic.Int64 // of the tables' leaves, as they are stored
}

func engineEdits() []overlay.Edit {
	return []overlay.Edit{
		{File: "lsmoctree/knobs.go", New: "package lsmoctree\n\nimport \"sync/atomic\"\n\n" +
			"var (\nLeafPoints = leafPoints\nRewrite bool\nDecodedBytes atomic.Int64\n)\n"},
		{File: "lsmoctree/engine.go", Old: "e.progress.L = &e.mu", New: "e.progress.L, e.leafPoints = &e.mu, LeafPoints"},
		{File: "lsmoctree/merge.go", Old: "if len(parts) == 1 {", New: "if len(parts) == 1 && !Rewrite {"},
		{File: "lsmoctree/walk.go", Old: "w.stats.LeavesRead++", New: "w.stats.LeavesRead++\nDecodedBytes.Add(int64(p.octant.points.size + p.octant.attrs.size))"},
	}
}

// knobsSource turns the copy of this program that has those edits into one that only compares trees.
const knobsSource = `package main

import (
	"context"
	"log"
	"os"

	"github.com/octrail/octrail/lsmoctree"
)

func init() {
	log.SetFlags(log.Ltime)
	k := knobs{&lsmoctree.LeafPoints, &lsmoctree.Rewrite, &lsmoctree.DecodedBytes}
	if err := compareTrees(context.Background(), os.Stdout, k, os.Args[1], os.Args[2]); err != nil {
		log.Fatal(err)
	}
	os.Exit(0)
}
`
