package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
)

const (
	exitDone    = 0
	exitFailed  = 1
	exitUsage   = 2
	exitPartial = 3
)

func main() {
	// A closed pipe becomes an error from Write, so a command still cleans up.
	signal.Ignore(syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal kills
	os.Exit(run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// run is the whole program, and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetArgs(append([]string{}, args...)) // given nil, cobra reads os.Args
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	began := false
	onRun(root, func() { began = true })

	cmd, err := root.ExecuteContextC(ctx)
	if err == nil || errors.Is(err, syscall.EPIPE) { // the reader has all it wants
		return exitDone
	}
	lines := strings.Split(strings.TrimSpace(err.Error()), "\n")
	for i := range lines {
		lines[i] = output.Escape(lines[i])
	}
	fmt.Fprintln(stderr, "octrail:", strings.Join(lines, "\n"))
	if isPartial(err) {
		return exitPartial
	}
	if _, wrong := errors.AsType[usageError](err); began && !wrong {
		return exitFailed
	}
	fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
	return exitUsage
}

// usageError is a command line that is wrong whatever the store holds. All that
// cobra refuses before a command begins counts as one too.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// isPartial reports whether an error comes with all of an answer that could be had.
func isPartial(err error) bool {
	_, partial := errors.AsType[*client.PartialError](err)
	return partial
}

// isTerminal reports whether a command's input or output is a terminal.
func isTerminal(stream any) bool {
	f, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
