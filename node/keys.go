package node

import (
	"context"
	"crypto/tls"
	"time"

	"github.com/octrail/octrail/internal/wait"
	"github.com/octrail/octrail/node/internal/keys"
)

const (
	reloadEvery = time.Second
	// warnAgainAfter keeps a lasting trouble with the certificate in sight, without filling the log.
	warnAgainAfter = 24 * time.Hour
)

// GenerateKeys makes the files that secure a cluster: ca.pem for Config.TLSCA and for
// clients, node.pem and node.key for Config.TLSCert and TLSKey, gossip.key for
// Config.GossipKey, and ca.key, which no node needs. The certificate is for the hosts
// and loopback, until the time returned. It is the only file that is ever replaced.
func GenerateKeys(dir string, hosts []string) (expires time.Time, err error) {
	return keys.Generate(dir, hosts)
}

func (n *Node) loadKeys(c Config) (err error) {
	if c.GossipKey != "" {
		if n.gossipKey, err = keys.LoadGossipKey(c.GossipKey); err != nil {
			return err
		}
	}
	if c.TLSCert != "" {
		if n.tls, err = keys.LoadTLS(c.TLSCert, c.TLSKey, c.TLSCA); err != nil {
			return err
		}
		n.background(n.keepReloading)
	}
	return nil
}

// peerTLS returns nil if nodes talk in the clear.
func (n *Node) peerTLS() *tls.Config {
	if n.tls == nil {
		return nil
	}
	return n.tls.BetweenNodes()
}

// keepReloading reads the files rather than wait for a signal, which whatever renews them may have no way to send.
func (n *Node) keepReloading(ctx context.Context) {
	var warning string
	var warnedAt time.Time
	for ; ctx.Err() == nil; wait.For(ctx, reloadEvery) {
		changed, err := n.tls.Reload()
		if changed {
			n.logger.Info("reloaded the TLS files")
			warnedAt = time.Time{}
		}
		switch isDue := time.Since(warnedAt) > warnAgainAfter; {
		case err != nil && (isDue || err.Error() != warning):
			warning, warnedAt = err.Error(), time.Now()
			n.logger.Warn("the TLS files cannot be used, so the last good ones stay in force", "why", err)
		case err == nil && isDue:
			if warning, warnedAt = "", time.Now(); n.tls.Concern() != nil {
				n.logger.Warn("the certificate needs attention", "why", n.tls.Concern())
			}
		}
	}
}
