package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/octrail/octrail/internal/vfs"
	"github.com/octrail/octrail/node/internal/api"
	"github.com/octrail/octrail/node/internal/catalog"
)

// adminTokenName is the name of the token that a node makes by itself.
const adminTokenName = "admin"

func (c Config) access() api.Access {
	switch {
	case c.Auth:
		return api.Tokens
	case c.Listen == "":
		return api.Owner
	}
	return api.AsTheCluster
}

// startAccess sees to it that a cluster that asks for tokens has one to begin with.
func (n *Node) startAccess(ctx context.Context, c Config) error {
	n.background(n.api.EndPasses)
	n.warnOfAccess(c)
	switch {
	case !c.Auth:
		return nil
	case !n.unregistered.Load():
		return n.issueAdminToken(ctx, c.NewAdminToken)
	}
	n.background(func(ctx context.Context) { // a member's start waits for no other node
		if err := n.issueAdminToken(ctx, c.NewAdminToken); err != nil && ctx.Err() == nil {
			n.fail(err)
		}
	})
	return nil
}

func (n *Node) warnOfAccess(c Config) {
	switch view := n.view(); {
	case c.Listen == "":
	case c.Auth && n.tls == nil:
		n.logger.Warn("--auth without TLS: tokens travel in the clear, and any process that can reach this node's ports can pass for a node")
	case !c.Auth && view.Guarded():
		n.logger.Warn("this node lacks --auth, but asks for tokens until every node of its cluster has been started without it")
	case !c.Auth && view.HasFirstToken:
		n.logger.Warn("this store was served with --auth and now is not, so no token is asked for")
	}
}

// issueAdminToken writes the secret down before the catalog hears of it, so that no
// crash leaves a cluster whose only token nobody has.
func (n *Node) issueAdminToken(ctx context.Context, replace bool) error {
	cat, d, terms := n.catalog.Load(), n.directory, catalog.Replacing
	if !replace {
		if terms = catalog.IfFirst; cat.View().HasFirstToken {
			return nil
		}
		// The file may be that of a token that this node's copy does not have yet.
		err := n.persist(ctx, "waiting for the catalog", func() error {
			_, err := cat.Current(ctx)
			return err
		})
		if err != nil || cat.View().HasFirstToken {
			return err
		}
	}
	path, secret := d.join(adminTokenFile), catalog.NewSecret()
	if err := vfs.WriteFile(d.fs, path, []byte(secret+"\n")); err != nil {
		return fmt.Errorf("write the admin token: %w", err)
	}
	token := catalog.Token{Name: adminTokenName, Hash: catalog.HashOf(secret), Scopes: catalog.Admin, Created: time.Now()}
	err := n.persist(ctx, "waiting for the catalog", func() error { return cat.IssueToken(ctx, token, terms) })
	if errors.Is(err, catalog.ErrRefused) { // another node was first
		return d.fs.RemoveAll(path)
	} else if err != nil {
		return err
	}
	n.logger.Info("wrote an admin token; keep it somewhere safe, and remove the file", "file", path)
	return nil
}
