package api

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"

	"google.golang.org/grpc/codes"

	"github.com/octrail/octrail/node/internal/catalog"
	"github.com/octrail/octrail/node/internal/peerpb"
)

type fixedCatalog struct {
	Catalog
	view catalog.View
}

func (c *fixedCatalog) View() *catalog.View { return &c.view }

func TestANodeWithoutTheRoleNamesThoseThatHaveIt(t *testing.T) {
	c := &fixedCatalog{view: catalog.View{Nodes: []catalog.Node{
		{Addr: "a:1", Roles: catalog.Storage}, {Addr: "b:1", Roles: catalog.Ingest},
		{Addr: "c:1", Roles: catalog.AllRoles, Removed: true}, {Addr: "d:1", Roles: catalog.Ingest | catalog.Storage},
	}}}
	s := pointService{Server: &Server{Options: Options{Catalog: c, Roles: catalog.Storage}}}
	_, countErr := s.Count(t.Context(), nil)
	for err, want := range map[error]string{
		s.Write(nil):      "ingest role; use --addr b:1,d:1",
		s.Query(nil, nil): "coordinator role; no node has, so start one with it",
		countErr:          "coordinator role; no node has, so start one with it",
	} {
		if code(err) != codes.FailedPrecondition || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestCallsWaitAWhileForTheNodeToStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := NewServer(slog.New(slog.DiscardHandler), peerpb.UnimplementedDiscoveryServiceServer{}, nil)
		defer s.Stop()
		call := func(ctx context.Context) error { return s.awaitOpen(ctx) }
		if err := call(t.Context()); !errors.Is(err, errStarting) || code(err) != codes.Unavailable {
			t.Errorf("before it has started: got %v", err)
		}
		if _, err := s.admit(t.Context(), ruleFor("/grpc.health.v1.Health/Check"), nil); err != nil {
			t.Errorf("a health check: got %v", err)
		}
		waited := make(chan error)
		go func() { waited <- call(t.Context()) }()
		synctest.Wait()
		s.Open(Options{})
		if err := <-waited; err != nil {
			t.Errorf("as it starts: got %v", err)
		}
	})
}
