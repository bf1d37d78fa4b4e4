package demo

import (
	"io"
	"strings"
	"testing"

	"github.com/octrail/octrail/client"
	"github.com/octrail/octrail/internal/twin"
	"github.com/octrail/octrail/node"
)

func TestEveryQuestionFailsOnAWrongAnswer(t *testing.T) {
	server, err := node.Start(t.Context(), node.Config{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	c, err := client.New(client.Config{Dial: server.Dial})
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()

	sent := &demo{out: io.Discard, client: c}
	if err := sent.streamFleet(t.Context(), 200); err != nil {
		t.Fatal(err)
	}
	sentNothing := &demo{out: io.Discard, client: c, twin: twin.Store{}}
	for _, q := range questions() {
		if err := sent.ask(t.Context(), q); err != nil {
			t.Errorf("%s: %v", q.command(), err)
		}
		if err := sentNothing.ask(t.Context(), q); err == nil || !strings.Contains(err.Error(), "differs from brute force") {
			t.Errorf("%s, against an empty twin: %v", q.command(), err)
		}
	}
}
