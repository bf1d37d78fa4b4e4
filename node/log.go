package node

import (
	"context"
	"log/slog"
	"sync/atomic"

	"github.com/octrail/octrail/node/internal/peer"
)

// logged counts a node's lines, for its metrics.
type logged struct{ warnings, errors atomic.Int64 }

// namingHandler adds its node's name to each line about a replica, which Raft knows only by id. It also keeps logged.
type namingHandler struct {
	slog.Handler
	node *Node
}

func (h namingHandler) Handle(ctx context.Context, record slog.Record) error {
	switch {
	case record.Level >= slog.LevelError:
		h.node.logged.errors.Add(1)
	case record.Level >= slog.LevelWarn:
		h.node.logged.warnings.Add(1)
	}
	for attr := range record.Attrs {
		if attr.Key == "replica" {
			record = record.Clone()
			record.AddAttrs(slog.String("node", h.node.view().Name(peer.NodeOf(attr.Value.String()))))
			break
		}
	}
	return h.Handler.Handle(ctx, record)
}

func (h namingHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return namingHandler{h.Handler.WithAttrs(attrs), h.node}
}
