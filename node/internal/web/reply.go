package web

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/gzip"

	"github.com/octrail/octrail/internal/output"
	"github.com/octrail/octrail/internal/view"
)

const (
	// holdBytes is how much of a reply is held back. Most end within it, and so can still
	// fail with a status, and tell what is known only at their end in headers.
	holdBytes = 1 << 20

	// minGzipBytes is about one packet.
	minGzipBytes = 1400

	// takeWithin is how long a caller may leave a reply unread.
	takeWithin = 5 * time.Minute

	// drainFor is how long the rest of a refused body is read. A browser looks at no reply until it has sent all.
	drainFor = 5 * time.Second

	// maxFieldBytes keeps a header within what proxies take.
	maxFieldBytes = 1 << 10
	maxFields     = 8
)

// What is told of an answer besides its rows: in headers or, past holdBytes, in trailers.
const (
	nextField    = "Octrail-Next"
	missingField = "Octrail-Missing"
	explainField = "Octrail-Explain"
	noteField    = "Octrail-Note"

	toldFields = nextField + ", " + missingField + ", " + explainField + ", " + noteField
)

// errHeadSent ends the making of a body that nobody has asked for.
var errHeadSent = errors.New("the headers have been sent")

// A reply is written to, and then ended, with or without an error.
type reply struct {
	w       http.ResponseWriter
	request *http.Request
	control *http.ResponseController
	gzips   *sync.Pool

	status int
	held   []byte
	out    io.Writer    // nil until the headers have been sent
	gzip   *gzip.Writer // out, if the reply is compressed
	told   map[string]int
}

func newReply(w http.ResponseWriter, r *http.Request, gzips *sync.Pool) *reply {
	header := w.Header()
	header.Set("Cache-Control", "no-store")
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	header.Add("Vary", "Accept-Encoding")
	return &reply{w: w, request: r, control: http.NewResponseController(w), gzips: gzips, status: http.StatusOK, told: make(map[string]int)}
}

func (r *reply) header() http.Header { return r.w.Header() }

// tell adds a header or, if those have been sent, a trailer.
func (r *reply) tell(field, text string) {
	if r.told[field]++; r.told[field] > maxFields {
		return
	}
	if len(text) > maxFieldBytes && field != nextField {
		text = strings.ToValidUTF8(text[:maxFieldBytes], "") + "..."
	}
	if r.out != nil {
		field = http.TrailerPrefix + field
	}
	r.header().Add(field, output.Escape(text))
}

func (r *reply) note(text string) { r.tell(noteField, text) }

func (r *reply) json(value any) error {
	r.header().Set("Content-Type", mediaJSON)
	return view.Write(r, value)
}

func (r *reply) Write(p []byte) (int, error) {
	if r.out != nil {
		return r.out.Write(p)
	}
	if r.held = append(r.held, p...); len(r.held) <= holdBytes {
		return len(p), nil
	}
	return len(p), r.release()
}

// release sends the headers and what has been held. The rest is written as it comes.
func (r *reply) release() error {
	r.out = timedWriter{r.w, r.control}
	if r.compresses() {
		r.header().Set("Content-Encoding", "gzip")
		r.gzip = r.newGzip(r.out)
		r.out = r.gzip
	}
	r.w.WriteHeader(r.status)
	if r.request.Method == http.MethodHead {
		return errHeadSent
	}
	if _, err := r.out.Write(r.held); err != nil {
		return err
	}
	r.held = nil
	return r.flush() // or the server might yet give a length, which leaves no place for trailers
}

// compresses leaves out Parquet, which is compressed already, and events, of which a node may be sending thousands.
func (r *reply) compresses() bool {
	mediaType := r.header().Get("Content-Type")
	return mediaType != mediaEvents && mediaType != output.FormatParquet.MediaType() && acceptsGzip(r.request.Header)
}

func acceptsGzip(header http.Header) bool {
	for coding := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values("Accept-Encoding"), ",")), ",") {
		if name, weight, weighed := strings.Cut(strings.ReplaceAll(coding, " ", ""), ";q="); name == "gzip" {
			q, _ := strconv.ParseFloat(weight, 64)
			return !weighed || q > 0
		}
	}
	return false
}

func (r *reply) newGzip(w io.Writer) *gzip.Writer {
	if z, ok := r.gzips.Get().(*gzip.Writer); ok {
		z.Reset(w)
		return z
	}
	z, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // fails only for a wrong level
	return z
}

// flush sends on all that has been released, but for what gzip holds.
func (r *reply) flush() error { return timedWriter{r.w, r.control}.within(r.control.Flush) }

// end finishes the reply or, given an error, replaces it. If it is too late for that, it breaks the connection.
func (r *reply) end(err error) {
	switch {
	case errors.Is(err, errHeadSent):
	case r.out == nil && err != nil:
		r.fail(err, failure{err.Error()})
		r.sendWhole()
	case r.out == nil:
		r.sendWhole()
	case err != nil, r.gzip != nil && r.gzip.Close() != nil:
		r.abort()
	case r.gzip != nil:
		r.gzip.Reset(nil)
		r.gzips.Put(r.gzip)
	}
}

// fail replaces what is held with an error's status, and a body that says more.
func (r *reply) fail(err error, body any) {
	r.header().Del("Content-Disposition")
	advise(r.header(), err)
	r.status, r.held = statusOf(err), nil
	_ = r.json(body) // only a long one is sent at once, and fails if the caller has gone
}

// sendWhole ignores failures to write: they mean that the caller has gone.
func (r *reply) sendWhole() {
	if r.out != nil { // an error of over holdBytes
		r.end(nil)
		return
	}
	if len(r.held) >= minGzipBytes && r.compresses() {
		var packed bytes.Buffer
		z := r.newGzip(&packed)
		_, _ = z.Write(r.held)
		_ = z.Close()
		r.gzips.Put(z)
		r.header().Set("Content-Encoding", "gzip")
		r.held = packed.Bytes()
	}
	r.header().Set("Content-Length", strconv.Itoa(len(r.held)))
	mayBeSending := r.status != http.StatusOK && r.request.ContentLength != 0 && r.request.ProtoMajor == 1
	if mayBeSending {
		r.header().Set("Connection", "close")
		_ = r.control.EnableFullDuplex()
	}
	r.w.WriteHeader(r.status)
	_, _ = timedWriter{r.w, r.control}.Write(r.held)
	if mayBeSending && r.flush() == nil && r.control.SetReadDeadline(time.Now().Add(drainFor)) == nil {
		_, _ = io.Copy(io.Discard, r.request.Body)
	}
}

// abort leaves out the mark that ends a reply. In HTTP/1.0, which many proxies
// speak, that mark is an orderly close, so there the connection is reset.
func (r *reply) abort() {
	if !r.request.ProtoAtLeast(1, 1) {
		conn, _, _ := r.control.Hijack()
		if secured, ok := conn.(interface{ NetConn() net.Conn }); ok {
			conn = secured.NetConn()
		}
		if tcp, ok := conn.(*net.TCPConn); ok {
			_ = tcp.SetLinger(0)
			_ = tcp.Close()
		}
	}
	panic(http.ErrAbortHandler)
}

// timedWriter gives up on a caller who has stopped reading.
type timedWriter struct {
	w       io.Writer
	control *http.ResponseController
}

func (t timedWriter) Write(p []byte) (n int, err error) {
	err = t.within(func() error {
		n, err = t.w.Write(p)
		return err
	})
	return n, err
}

// within leaves no deadline behind, for the time until the next write is not the caller's fault.
func (t timedWriter) within(write func() error) error {
	_ = t.control.SetWriteDeadline(time.Now().Add(takeWithin)) // if the connection is closed, the write says so
	if err := write(); err != nil {
		return err
	}
	_ = t.control.SetWriteDeadline(time.Time{})
	return nil
}
