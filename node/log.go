package node

import (
	"context"
	"log/slog"

	"github.com/octrail/octrail/node/internal/peer"
)

// namingHandler adds its node's name to each line about a replica, which Raft knows only by id.
type namingHandler struct {
	slog.Handler
	node *Node
}

func (h namingHandler) Handle(ctx context.Context, record slog.Record) error {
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
