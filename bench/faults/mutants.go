package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/octrail/octrail/bench/faults/check"
	"github.com/octrail/octrail/bench/overlay"
)

// mutant is a server that is broken on purpose, and the faults that should show it.
type mutant struct {
	name  string
	kinds []string
	edits []overlay.Edit
}

// A mutant gets so many seeds, of so many faults, to be caught in.
const mutantSeeds, mutantFaults = 8, 5

func allMutants() []mutant {
	return []mutant{{
		// The log syncs before each frame and not after, so only the last one is ever at risk.
		name: "ack-before-sync", kinds: []string{"power-all"},
		edits: []overlay.Edit{{
			File: "node/internal/raftnode/log.go",
			Old:  "err := l.writer.write(s.file, s.bytes, header, entries)\n\tif err == nil {\n\t\terr = s.file.Sync()\n",
			New:  "err := s.file.Sync()\n\tif err == nil {\n\t\terr = l.writer.write(s.file, s.bytes, header, entries)\n",
		}},
	}, {
		// A leader that loses its majority acknowledges what it has only in its own log.
		name: "ack-before-commit", kinds: []string{"leader-cut"},
		edits: []overlay.Edit{{
			File: "node/internal/group/entry.go",
			Old:  "applied, err := proposal.Wait(ctx)\n",
			New: "applied, err := proposal.Wait(ctx)\n" +
				"if err != nil && err.Error() == \"leadership lost while committing log\" {\n" +
				"return Result{Rejected: make([][]point.Rejection, 256)}, nil\n}\n",
		}},
	}, {
		name: "no-barrier", kinds: []string{"kill-all", "pause"},
		edits: []overlay.Edit{{File: "node/internal/group/read.go", Old: "g.unavailable(ctx, g.Barrier(ctx))", New: "g.unavailable(ctx, g.Err())"}},
	}, {
		// The barrier takes a leader's word that it leads, and asks no majority.
		name: "half-barrier", kinds: []string{"hung-cut"},
		edits: []overlay.Edit{{File: "node/internal/raftnode/barrier.go", Old: "if answered == nil {", New: "if answered == nil || h.leads(term) {"}},
	}, {
		// The targets become active before they have what the sources took last.
		name: "no-last-copy", kinds: []string{"delay"},
		edits: []overlay.Edit{{File: "node/internal/mover/transfer.go", Old: "return m.copyRound(ctx, t, s, index)", New: "_ = index\nreturn nil"}},
	}, {
		// The targets become active before the sources are dropped, so for a while both serve.
		name: "early-activation", kinds: []string{"delay", "one-way"},
		edits: []overlay.Edit{{
			File: "node/internal/mover/transfer.go",
			Old:  "_, err := m.apply(ctx, s.Group)(group.RetireEntry(t.Stream, s.ID))",
			New: "var err error\ntime.AfterFunc(3*time.Second, func() {\n" +
				"m.apply(context.Background(), s.Group)(group.RetireEntry(t.Stream, s.ID))\n})",
		}},
	}}
}

func catchMutants(ctx context.Context, o options, buildDir, list string) (err error) {
	mutants := allMutants()
	if list != "all" {
		if mutants, err = choose(mutants, strings.Split(list, ","), func(m mutant) string { return m.name }); err != nil {
			return err
		}
	}
	for _, m := range mutants {
		if escape := m.catch(ctx, o, buildDir); escape != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", m.name, escape))
		}
	}
	return err
}

// catch wants the checker itself to object. A mutant that only crashes, or hangs, proves nothing about it.
func (m mutant) catch(ctx context.Context, o options, buildDir string) error {
	kinds, err := chooseKinds(m.kinds...)
	if err != nil {
		return err
	}
	binary, err := build(ctx, o.root, buildDir, m.edits...)
	if err != nil {
		return err
	}
	began := time.Now()
	for seed := o.first; seed < o.first+mutantSeeds && ctx.Err() == nil; seed++ {
		dir, err := os.MkdirTemp("", "octrail-faults-"+m.name+"-")
		if err != nil {
			return err
		}
		_, verdict := runSeed(ctx, makePlan(seed, kinds, mutantFaults), binary, dir)
		if o.keep {
			fmt.Printf("The logs, history and data of %s, seed %d, are in %s\n", m.name, seed, dir)
		} else if err := os.RemoveAll(dir); err != nil {
			return err
		}
		if check.IsViolation(verdict) {
			fmt.Printf("%s is caught by seed %d, after %.0f s:\n  %v\n", m.name, seed, time.Since(began).Seconds(), verdict)
			return nil
		} else if verdict != nil {
			fmt.Printf("%s fails seed %d, but not by a wrong answer:\n  %v\n", m.name, seed, verdict)
		}
	}
	return errors.Join(fmt.Errorf("not caught in %d seeds", mutantSeeds), context.Cause(ctx))
}
