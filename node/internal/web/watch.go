package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/question"
	"github.com/octrail/octrail/internal/view"
)

// keepAliveEvery is well within the minute after which proxies give up on a silent reply.
const keepAliveEvery = 15 * time.Second

func watch(ctx context.Context, c *call) error {
	if token := c.request.Header.Get("Last-Event-ID"); token != "" { // a browser sends it with the URL that it began with
		c.values["resume"] = []string{token}
	}
	ctx, cancel := c.untilStop(ctx)
	defer cancel()
	e := &events{reply: c.reply}
	setting := c.setting(ctx)
	setting.Note = e.note
	setting.Terminal = true // so that no text has a line end, which would begin a field of its own
	w, err := question.ReadWatch(c.stream, c.values, setting)
	if err != nil {
		return badRequest(err)
	}
	var keeping sync.WaitGroup
	keeping.Go(func() { e.keepAlive(ctx) })
	err = w.Follow(ctx, c.api.client, e)
	cancel()
	keeping.Wait()
	return e.end(whenExhausted(http.StatusServiceUnavailable, err))
}

// events is a question.Follower that makes a server-sent event of each line.
//
// An event's id is the token to go on from after it. That of an update is good only
// after its last line, so each line is held until it is known whether another follows.
type events struct {
	mu    sync.Mutex
	reply *reply
	begun bool

	resume string // of the last update
	line   []byte // without its end; empty if none is held
	isCut  bool   // the rest of line is still to come
}

func (e *events) Begin() (io.Writer, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.reply.header().Set("Content-Type", mediaEvents)
	e.reply.header().Set("X-Accel-Buffering", "no") // for nginx
	e.begun = true
	return e, e.reply.release()
}

func (e *events) Write(p []byte) (int, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for piece := range bytes.Lines(p) {
		if len(e.line) > 0 && !e.isCut {
			if err := e.send(); err != nil {
				return 0, err
			}
		}
		text, ends := bytes.CutSuffix(piece, []byte("\n"))
		e.line, e.isCut = append(e.line, text...), !ends
	}
	return len(p), nil
}

// send with no line moves a reader's place, and is no event to it.
func (e *events) send() error {
	var event []byte
	if e.resume != "" { // an empty id would forget the place that the reader has
		event = fmt.Appendf(event, "id: %s\n", e.resume)
	}
	if len(e.line) > 0 {
		event = fmt.Appendf(event, "data: %s\n", e.line)
	}
	e.line = e.line[:0]
	_, err := e.reply.Write(append(event, '\n'))
	return err
}

func (e *events) Reached(resume string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if resume != e.resume || len(e.line) > 0 {
		e.resume = resume
		if err := e.send(); err != nil {
			return err
		}
	}
	return e.reply.flush()
}

func (e *events) Reconnecting(err error) { e.note("waiting: " + err.Error()) }

// note ignores a failure to write, which also ends the request's context.
func (e *events) note(text string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if !e.begun {
		e.reply.note(text)
		return
	}
	fmt.Fprintf(e.reply, ": %s\n\n", output.Escape(text))
	_ = e.reply.flush()
}

func (e *events) keepAlive(ctx context.Context) {
	ticker := time.NewTicker(keepAliveEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		e.mu.Lock()
		begun := e.begun
		e.mu.Unlock()
		if begun {
			e.note("watching")
		}
	}
}

// end says why in a last event. A node that stops has no fault to tell of, and its readers come back by themselves.
func (e *events) end(err error) error {
	switch {
	case !e.begun, errors.Is(err, errHeadSent):
	case errors.Is(err, errStopping):
		e.note(err.Error())
		return nil
	case err != nil:
		var text bytes.Buffer
		_ = view.Write(&text, failure{err.Error()})
		fmt.Fprintf(e.reply, "event: error\ndata: %s\n", &text)
		_ = e.reply.flush()
	}
	return err
}
