package web

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/params"
	"github.com/octrail/octrail/internal/question"
	"github.com/octrail/octrail/internal/wire"
)

const (
	withinParam = "within"

	// sendWithin is how long a caller may be silent in the middle of a body.
	sendWithin = time.Minute
)

// A call is one request, and its reply.
type call struct {
	api     *API
	request *http.Request
	stream  string        // from the path; empty if that has none
	values  params.Values // only of the route's parameters
	reply   *reply
}

func (c *call) serve(r route) error {
	ctx := c.request.Context()
	if r.body != nil {
		if err := c.api.Foresee(ctx, c.stream, r.writes); err != nil {
			return unadmitted(err)
		}
	}
	if err := c.readValues(r); err != nil {
		return badRequest(err)
	}
	timeout, err := c.values.Duration("timeout")
	if err != nil {
		return badRequest(err)
	}
	if timeout == 0 {
		return r.handle(ctx, c)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err = r.handle(ctx, c); errors.Is(err, context.DeadlineExceeded) {
		return refusef(http.StatusGatewayTimeout, "not done within the timeout of %v", timeout)
	}
	return err
}

// readValues refuses all that it cannot use, since a condition that is passed over selects too much.
func (c *call) readValues(r route) error {
	values, err := url.ParseQuery(c.request.URL.RawQuery)
	if err != nil {
		return fmt.Errorf("the query string: %w; write %% as %%25 and ; as %%3B", err)
	}
	for _, name := range slices.Sorted(maps.Keys(values)) {
		switch i := slices.IndexFunc(r.params, func(p question.Param) bool { return p.Name == name }); {
		case i < 0:
			var known []string
			for _, p := range r.urlParams() {
				known = append(known, p.Name)
			}
			return fmt.Errorf("unknown parameter %.80q; this route takes %s", name, strings.Join(known, ", "))
		case name == withinParam:
			return errors.New("within would name a file: POST the GeoJSON as the body instead")
		case r.params[i].File:
			return fmt.Errorf("%s would name a file: repeat id instead", name)
		}
	}
	if r.body == nil && c.request.ContentLength > 0 {
		return fmt.Errorf("a %s has no body: give parameters in the URL, and regions as a POST", c.request.Method)
	}
	c.values = params.Values(values)
	return nil
}

// urlParams returns the parameters that a URL may have.
func (r route) urlParams() []question.Param {
	return slices.DeleteFunc(slices.Clone(r.params), func(p question.Param) bool { return p.File })
}

// setting returns what a question is read with. A POST's body stands for the file of within.
func (c *call) setting(ctx context.Context) question.Setting {
	s := question.Setting{Environment: params.Environment{Now: time.Now(), Note: c.reply.note}, Format: output.FormatNDJSON}
	if c.request.Method == http.MethodPost {
		c.values[withinParam] = []string{"the body"}
		s.Open = func(string) (io.ReadCloser, error) { return c.openRegions(ctx) }
	}
	return s
}

func (c *call) openRegions(ctx context.Context) (io.ReadCloser, error) {
	r, err := c.body(ctx, "gzip")
	if err == nil && c.request.ContentLength > wire.MaxRequestBytes {
		return nil, errTooLarge
	}
	if err == nil && strings.EqualFold(c.request.Header.Get("Content-Encoding"), "gzip") {
		r, err = gzip.NewReader(r)
	}
	if err != nil {
		return nil, err
	}
	text, err := io.ReadAll(io.LimitReader(r, wire.MaxRequestBytes+1))
	if len(text) > wire.MaxRequestBytes {
		return nil, errTooLarge
	}
	return io.NopCloser(bytes.NewReader(text)), err
}

// body returns the request's, which may be plain or have one of some encodings, as it was sent.
func (c *call) body(ctx context.Context, encodings ...string) (io.Reader, error) {
	header := c.request.Header
	if e := strings.ToLower(header.Get("Content-Encoding")); e != "" && e != "identity" && !slices.Contains(encodings, e) {
		return nil, refusef(http.StatusUnsupportedMediaType, "the Content-Encoding is %.40q: send the body plain, or as %s", e, strings.Join(encodings, " or "))
	}
	if strings.HasPrefix(strings.ToLower(header.Get("Content-Type")), "multipart/") {
		return nil, refusef(http.StatusUnsupportedMediaType, "the body is a form: send the file itself, as curl --data-binary @FILE does")
	}
	return timedBody{ctx, c.request.Body, c.reply.control}, nil
}

// timedBody fails once its context has ended, or its sender has been silent for too long.
type timedBody struct {
	ctx     context.Context
	body    io.Reader
	control *http.ResponseController
}

// Read leaves no deadline behind: the server reads on, to see if the caller has gone,
// and would take one for that. Setting one fails only on a connection that is closed.
func (b timedBody) Read(into []byte) (int, error) {
	_ = b.control.SetReadDeadline(time.Now().Add(sendWithin))
	interrupted := make(chan struct{})
	stop := context.AfterFunc(b.ctx, func() {
		defer close(interrupted)
		_ = b.control.SetReadDeadline(time.Now())
	})
	n, err := b.body.Read(into)
	if !stop() {
		<-interrupted
		return n, context.Cause(b.ctx)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return n, fmt.Errorf("the body was cut short: %s", err.Error()) // not wrapped: to some readers, an unexpected end is an end
	}
	_ = b.control.SetReadDeadline(time.Time{})
	return n, err
}

// untilStop returns a context that also ends when the API stops.
func (c *call) untilStop(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	forget := context.AfterFunc(c.api.stopping, func() { cancel(errStopping) })
	return ctx, func() {
		forget()
		cancel(nil)
	}
}
