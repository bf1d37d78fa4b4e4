package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"
)

type options struct {
	root         string
	first, seeds uint64
	faults       int
	kinds        []kind
	keep         bool
}

func main() {
	o := options{kinds: allKinds()}
	flag.StringVar(&o.root, "root", ".", "the `directory` of the repository, from which the server is built")
	flag.Uint64Var(&o.first, "seed", 1, "the first seed")
	flag.Uint64Var(&o.seeds, "seeds", 20, "how many seeds to run")
	flag.IntVar(&o.faults, "faults", 25, "how many faults each seed injects; 0 for one of each kind")
	flag.BoolVar(&o.keep, "keep", false, "keep the logs and files of seeds that pass too")
	flag.Func("kinds", "inject only these `kinds`, with commas between", func(list string) (err error) {
		o.kinds, err = chooseKinds(strings.Split(list, ",")...)
		return err
	})
	mutants := flag.String("mutants", "", "instead, show that these broken servers are caught: `all`, or names with commas between")
	flag.Parse()
	if flag.NArg() > 0 || o.seeds == 0 || o.faults < 0 {
		flag.Usage()
		os.Exit(2)
	}
	if o.faults == 0 {
		o.faults = len(o.kinds)
	}
	if err := run(o, *mutants); err != nil {
		fmt.Fprintln(os.Stderr, "faults:", err)
		os.Exit(1)
	}
}

func chooseKinds(names ...string) ([]kind, error) {
	return choose(allKinds(), names, func(k kind) string { return k.name })
}

func choose[T any](all []T, names []string, nameOf func(T) string) (chosen []T, err error) {
	var known []string
	for _, each := range all {
		known = append(known, nameOf(each))
	}
	for _, name := range names {
		i := slices.Index(known, name)
		if i < 0 {
			return nil, fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}

func run(o options, mutants string) (err error) {
	if o.root, err = filepath.Abs(o.root); err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	buildDir, err := os.MkdirTemp("", "octrail-faults-build-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(buildDir) }()
	if mutants != "" {
		return catchMutants(ctx, o, buildDir, mutants)
	}
	binary, err := build(ctx, o.root, buildDir)
	if err != nil {
		return err
	}
	return runSeeds(ctx, o, binary)
}

// runSeeds goes on after a seed that fails, so that one long run shows all that it can.
func runSeeds(ctx context.Context, o options, binary string) error {
	total, began := make(tally), time.Now()
	var failures []uint64
	for seed := o.first; seed < o.first+o.seeds; seed++ {
		p, seedBegan := makePlan(seed, o.kinds, o.faults), time.Now()
		dir, err := os.MkdirTemp("", fmt.Sprintf("octrail-faults-seed-%d-", seed))
		if err != nil {
			return err
		}
		counts, err := runSeed(ctx, p, binary, dir)
		if ctx.Err() != nil {
			return errors.Join(context.Cause(ctx), os.RemoveAll(dir))
		}
		total.add(counts)
		fmt.Printf("%v: %d faults in %.0f s\n%v", p, counts.sum(injected), time.Since(seedBegan).Seconds(), counts)
		if err != nil {
			failures = append(failures, seed)
			fmt.Printf("  SEED %d FAILED: %v\n", seed, err)
		}
		if err != nil || o.keep {
			fmt.Printf("  Its logs, history and data are in %s\n", dir)
		} else if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	if o.seeds > 1 {
		fmt.Printf("%d seeds: %d faults in %v\n%v", o.seeds, total.sum(injected), time.Since(began).Round(time.Second), total)
	}
	if len(failures) > 0 {
		return fmt.Errorf("seeds %v failed", failures)
	}
	fmt.Println("No acknowledged point was lost or doubled, no answer was wrong, and the replicas verify.")
	return nil
}
