package importer

import (
	"context"
	"io"
	"time"
)

// linger is how long the rows from a pipe wait for others to share their batch.
const linger = 100 * time.Millisecond

// A pipe wraps a reader that may block for ever. Its Read calls pause when it
// would have to wait and the bytes that it has returned since the last pause
// have lingered long enough, and again and again while nothing comes.
type pipe struct {
	ctx    context.Context
	blocks chan []byte
	err    error // why blocks was closed
	rest   []byte
	timer  *time.Timer
	paused bool
	pause  func() error
}

// newPipe reads r until it fails or ctx ends. A blocked read cannot be
// interrupted, so the goroutine outlives ctx until that read returns.
func newPipe(ctx context.Context, r io.Reader, pause func() error) *pipe {
	const blocksAhead = 64
	p := &pipe{ctx: ctx, blocks: make(chan []byte, blocksAhead), timer: time.NewTimer(linger), paused: true, pause: pause}
	go func() {
		defer close(p.blocks)
		for p.err == nil {
			block := make([]byte, blockBytes)
			var n int
			n, p.err = r.Read(block)
			select {
			case p.blocks <- block[:n]:
			case <-ctx.Done():
				p.err = ctx.Err()
			}
		}
	}()
	return p
}

func (p *pipe) Read(into []byte) (int, error) {
	for len(p.rest) == 0 {
		if err := p.receive(); err != nil {
			return 0, err
		}
	}
	n := copy(into, p.rest)
	p.rest = p.rest[n:]
	return n, nil
}

func (p *pipe) receive() error {
	// While blocks are waiting there is no pause, so a fast producer gets the
	// same full sample as a file.
	due := p.timer.C
	if len(p.blocks) > 0 {
		due = nil
	}
	select {
	case block, ok := <-p.blocks:
		if !ok {
			return p.err
		}
		if p.paused {
			p.timer.Reset(linger)
		}
		p.rest, p.paused = block, false
		return nil
	case <-due:
		p.timer.Reset(linger)
		p.paused = true
		return p.pause()
	case <-p.ctx.Done():
		return p.ctx.Err()
	}
}
