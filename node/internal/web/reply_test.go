package web

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/output"
)

// serveRows serves so many bytes, then a token, and then an error if there is one.
func serveRows(t *testing.T, size int, failure error) *httptest.Server {
	a := &API{stopping: t.Context()}
	server := httptest.NewServer(a.handler(func(c *call) error {
		for range size / 8 {
			if _, err := io.WriteString(c.reply, "a row..\n"); err != nil {
				return err
			}
		}
		c.reply.tell(nextField, "token")
		return failure
	}))
	t.Cleanup(server.Close)
	return server
}

func fetch(t *testing.T, url, encoding string) (*http.Response, string, error) {
	t.Helper()
	request, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	if encoding != "" { // otherwise Go asks for gzip, and unpacks it
		request.Header.Set("Accept-Encoding", encoding)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return response, string(body), err
}

func TestAReplyIsCompressedIfAskedAndTellsItsEndInHeadersOrTrailers(t *testing.T) {
	for _, size := range []int{holdBytes, holdBytes + 8} {
		url := serveRows(t, size, nil).URL
		for encoding, wantPacked := range map[string]bool{"": true, "identity": false, "br, gzip;q=0": false} {
			response, body, err := fetch(t, url, encoding) //nolint:bodyclose // fetch has
			told := response.Header
			if size > holdBytes {
				told = response.Trailer
			}
			if err != nil || body != strings.Repeat("a row..\n", size/8) || response.Uncompressed != wantPacked || told.Get(nextField) != "token" {
				t.Errorf("%d bytes as %q: got %d, compressed %v, with %v: %v", size, encoding, len(body), response.Uncompressed, told, err)
			}
		}
	}
}

func TestHalfAnAnswerCannotPassForAWholeOne(t *testing.T) {
	lost := fmt.Errorf("group 2 is %w", client.ErrUnavailable)
	response, body, err := fetch(t, serveRows(t, holdBytes, lost).URL, "") //nolint:bodyclose // fetch has
	if err != nil || response.StatusCode != http.StatusServiceUnavailable || body != `{"error":"group 2 is unavailable"}`+"\n" {
		t.Errorf("an early error gives %s %.80q, %v", response.Status, body, err)
	}
	server := serveRows(t, 2*holdBytes, lost)
	for _, encoding := range []string{"", "identity"} {
		if _, _, err := fetch(t, server.URL, encoding); !errors.Is(err, io.ErrUnexpectedEOF) { //nolint:bodyclose // fetch has
			t.Errorf("a late error, as %q, gives %v", encoding, err)
		}
	}
	conn, err := net.Dial("tcp", server.Listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "GET / HTTP/1.0\r\n\r\n")
	if _, err := io.Copy(io.Discard, conn); err == nil {
		t.Error("in HTTP/1.0, a late error ends the reply as a whole one ends")
	}
}

func TestEachKindOfFailureHasItsStatus(t *testing.T) {
	for err, want := range map[error]int{
		client.ErrInvalid: 400, client.ErrUnauthenticated: 401, client.ErrPermissionDenied: 403, client.ErrNotFound: 404,
		client.ErrExpired: 410, badRequest(errTooLarge): 413, client.ErrWrongNode: 421, client.ErrExhausted: 422, output.ErrCannotHold: 422,
		client.ErrRateLimited: 429, whenExhausted(507, client.ErrRateLimited): 429, client.ErrDamaged: 500,
		client.ErrUnavailable: 503, context.DeadlineExceeded: 504, whenExhausted(507, client.ErrExhausted): 507,
	} {
		if got := statusOf(fmt.Errorf("some: %w", err)); got != want {
			t.Errorf("%v: got %d, want %d", err, got, want)
		}
	}
}

func TestAnEventsIDNeverSkipsALaterLineAndSilenceIsBroken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sent := httptest.NewRecorder()
		e := &events{reply: newReply(sent, httptest.NewRequest(http.MethodGet, "/", nil), nil)}
		w, _ := e.Begin()
		_ = e.Reached("t0")
		fmt.Fprint(w, "one\ntw")
		fmt.Fprint(w, "o\n")
		_ = errors.Join(e.Reached("t1"), e.Reached("t1"), e.Reached("t2"))
		ctx, cancel := context.WithTimeout(t.Context(), keepAliveEvery+time.Second)
		defer cancel()
		e.keepAlive(ctx)
		if err := e.end(client.ErrExpired); err == nil {
			t.Error("a watch that fails ends as if it had not")
		}
		const want = "id: t0\n\nid: t0\ndata: one\n\nid: t1\ndata: two\n\nid: t2\n\n: watching\n\nevent: error\ndata: {\"error\":\"expired\"}\n\n"
		if got := sent.Body.String(); got != want {
			t.Errorf("got %q", got)
		}
	})
}
