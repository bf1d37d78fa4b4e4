package main

import (
	"flag"
	"os"
	"time"
)

func main() {
	hotSpot := flag.Bool("hotspot", false, "instead of growing a cluster, compare ways to follow a hot spot")
	flag.Parse()
	if flag.NArg() > 0 {
		flag.Usage()
		os.Exit(2)
	}
	if *hotSpot {
		compareHotSpots(os.Stdout, time.Hour)
	} else {
		compareSizes(os.Stdout, []int{10, 100, 1000}, 24*time.Hour)
	}
}

// must stops at an error. With no input and no I/O, that is a mistake in the model or in what it drives.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
