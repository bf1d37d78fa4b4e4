package api

import (
	"crypto/tls"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/octrail/octrail/node/internal/keys"
)

// transportCredentials asks each caller for a certificate, which only nodes have and only checkNode reads.
func transportCredentials(t *keys.TLS) credentials.TransportCredentials {
	if t == nil {
		return insecure.NewCredentials()
	}
	config := t.ForClients()
	config.ClientAuth = tls.RequestClientCert
	return onTheNetwork{credentials.NewTLS(config)}
}

// onTheNetwork spares connections inside the process a handshake. Their calls are checked as any others.
type onTheNetwork struct {
	credentials.TransportCredentials
}

func (c onTheNetwork) ServerHandshake(conn net.Conn) (net.Conn, credentials.AuthInfo, error) {
	if conn.LocalAddr().Network() == "bufconn" {
		return insecure.NewCredentials().ServerHandshake(conn)
	}
	return c.TransportCredentials.ServerHandshake(conn)
}

func (c onTheNetwork) Clone() credentials.TransportCredentials {
	return onTheNetwork{c.TransportCredentials.Clone()}
}
