package main

import (
	"cmp"
	"debug/buildinfo"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"time"
)

func (b *bench) describeMachine() {
	b.figures.note("Command: `%s`, on %s.", strings.Join(os.Args, " "), time.Now().UTC().Format(time.DateOnly))
	b.figures.note("Machine: %d cores of %s, %s GiB, %s/%s.", runtime.NumCPU(),
		cmp.Or(procField("/proc/cpuinfo", "model name"), "an unknown processor"),
		number(procMiB("/proc/meminfo", "MemTotal")/1024), runtime.GOOS, runtime.GOARCH)
	b.figures.note("Octrail %s, built with %s.", binaryVersion(b.binary), runtime.Version())
}

func binaryVersion(path string) string {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return "of unknown version"
	}
	return info.Main.Version
}

func moduleVersion(path string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == path {
				return module.Version
			}
		}
	}
	return "of unknown version"
}

// machineMiB is a guess where there is no /proc.
func machineMiB() int { return int(cmp.Or(procMiB("/proc/meminfo", "MemTotal"), 8192)) }

// peakResidentMiB is 0 where there is no /proc.
func peakResidentMiB(pid int) float64 { return procMiB(fmt.Sprintf("/proc/%d/status", pid), "VmHWM") }

func procMiB(path, name string) float64 {
	kib, _ := strconv.ParseFloat(strings.TrimSuffix(procField(path, name), " kB"), 64)
	return kib / 1024
}

// procField returns the value on a file's first line of the form "name: value", or "".
func procField(path, name string) string {
	text, _ := os.ReadFile(path)
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}
