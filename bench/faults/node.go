package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"sync"
	"syscall"
	"time"

	"github.com/octrail/octrail/bench/faults/steered"
	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/wait"
)

// restartAfter is how long the supervisor leaves a node that has exited.
const restartAfter = 300 * time.Millisecond

const recoveredMessage = "a bug in the server"

// panicked matches the trace of a panic, whether it ended the process or was recovered.
var panicked = regexp.MustCompile(`^panic: |^fatal error: |call panicked|` + recoveredMessage)

// node is one server, through all its restarts.
type node struct {
	name, addr        string
	dataDir, steerDir string
	command, env      []string
	knobs             *steered.Knobs
	client            *client.Client // of this node alone
	history           *history
	fail              func(error)

	mu      sync.Mutex // also held while the files of a dead node are changed
	process *process   // the last that was started
	holds   int        // the faults that keep it from starting
}

// process is one run of a node.
type process struct {
	*os.Process
	exited chan struct{}
	pauses int // guarded by node.mu
}

func (p *process) runs() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.exited:
		return false
	default:
		return true
	}
}

// supervise keeps the node running until ctx ends, and then kills it.
func (n *node) supervise(ctx context.Context) {
	for ; ctx.Err() == nil; wait.For(ctx, restartAfter) {
		cmd := exec.CommandContext(ctx, n.command[0], n.command[1:]...)
		output := &nodeOutput{node: n}
		cmd.Env, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = n.env, output, output, dieWithParent()
		p, err := n.start(cmd)
		if err != nil {
			n.fail(fmt.Errorf("start %s: %w", n.name, err))
		}
		if p == nil {
			continue
		}
		_ = cmd.Wait() // its state says how it ended
		close(p.exited)
		n.history.note(n.name, "ended: %s", cmd.ProcessState)
		if code := cmd.ProcessState.ExitCode(); code == 1 {
			n.history.count(repairs, "restarts after an exit")
		} else if code >= 0 {
			n.fail(fmt.Errorf("%s exited with status %d", n.name, code))
		}
	}
}

// start returns nil if a fault holds the node down.
func (n *node) start(cmd *exec.Cmd) (*process, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.holds > 0 {
		return nil, nil
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	n.history.note(n.name, "started")
	n.process = &process{Process: cmd.Process, exited: make(chan struct{})}
	return n.process, nil
}

func (n *node) runs() bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.process.runs()
}

// kill is kill -9. The node stays down until release is called.
func (n *node) kill() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.holds++; n.process != nil {
		_ = n.process.Kill() // it may have exited
	}
}

func (n *node) release() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.holds--
}

// whenDead changes the files of a node that has been killed and not released.
func (n *node) whenDead(change func() error) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.process != nil {
		<-n.process.exited
	}
	return change()
}

// pause is SIGSTOP.
func (n *node) pause() (resume func(), err error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	p := n.process
	if !p.runs() {
		return nil, errNotNow
	}
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return nil, errors.Join(errNotNow, err)
	}
	p.pauses++
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if p.pauses--; p.pauses == 0 {
			_ = p.Signal(syscall.SIGCONT) // it may have been killed
		}
	}, nil
}

// nodeOutput copies what a process prints to the run's log, and fails the run on a panic.
type nodeOutput struct {
	node    *node
	pending []byte
}

func (o *nodeOutput) Write(data []byte) (int, error) {
	o.pending = append(o.pending, data...)
	for {
		line, rest, whole := bytes.Cut(o.pending, []byte("\n"))
		if !whole {
			return len(data), nil
		}
		o.pending = rest
		o.node.history.note(o.node.name, "%s", line)
		if panicked.Match(line) {
			o.node.fail(fmt.Errorf("%s panicked: %s", o.node.name, line))
		}
		for _, e := range loggedEvents() {
			if bytes.Contains(line, []byte(e.message)) {
				o.node.history.count(e.section, e.what)
			}
		}
	}
}

// loggedEvent is something that only the nodes know of, and that the tally should show.
type loggedEvent struct{ message, section, what string }

func loggedEvents() []loggedEvent {
	return []loggedEvent{
		{"a transfer has finished", transfers, "finished"},
		{"a transfer was undone", transfers, "undone"},
		{"copied the leader's snapshot", repairs, "snapshots copied"},
		{"its tree has been fetched again", repairs, "trees fetched"},
		{"is being written anew", repairs, "files rewritten"},
		{"will be rebuilt", repairs, "replicas stopped"},
		{"rebuilding a node's replicas elsewhere", repairs, "nodes replaced"},
	}
}
