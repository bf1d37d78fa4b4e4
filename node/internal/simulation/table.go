package main

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// figure is a cell of a table, and the name of its row or column.
type figure struct{ name, text string }

func printHeader(w io.Writer, title string, columns ...string) {
	fmt.Fprintf(w, "\n### Simulation: %s\n\n", title)
	printRow(w, columns...)
	fmt.Fprintln(w, "|---|"+strings.Repeat("--:|", len(columns)-1))
}

func printRow(w io.Writer, cells ...string) { fmt.Fprintln(w, "|", strings.Join(cells, " | "), "|") }

// rounded gives three digits.
func rounded(name string, x float64) figure {
	return figure{name, humanize.Commaf(must(strconv.ParseFloat(strconv.FormatFloat(x, 'e', 2, 64), 64)))}
}

func counted(name string, n int) figure { return figure{name, humanize.Comma(int64(n))} }

// timed gives the least of three times, in milliseconds.
func timed(name string, do func()) figure {
	var times [3]time.Duration
	for i := range times {
		began := time.Now()
		do()
		times[i] = time.Since(began)
	}
	return rounded(name+", ms", min(times[0], times[1], times[2]).Seconds()*1000)
}
