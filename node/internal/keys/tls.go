package keys

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

// renewWithin is how long before its end a certificate is worth a warning.
const renewWithin = 30 * 24 * time.Hour

// TLS is a node's certificate and key, and the authorities that it trusts. It is
// safe for concurrent use.
type TLS struct {
	certFile, keyFile, caFile string
	now                       atomic.Pointer[contents]
}

type contents struct {
	files       [][]byte
	certificate tls.Certificate
	authorities *x509.CertPool
}

// LoadTLS reads three PEM files.
func LoadTLS(certFile, keyFile, caFile string) (*TLS, error) {
	t := &TLS{certFile: certFile, keyFile: keyFile, caFile: caFile}
	if _, err := t.Reload(); err != nil {
		return nil, err
	}
	return t, nil
}

// Reload reads the files again. If they cannot be used, what they last held stays in force.
func (t *TLS) Reload() (changed bool, err error) {
	cert, certErr := read("--tls-cert", t.certFile)
	key, keyErr := read("--tls-key", t.keyFile)
	ca, caErr := read("--tls-ca", t.caFile)
	if err := errors.Join(certErr, keyErr, caErr); err != nil {
		return false, err
	}
	next := &contents{files: [][]byte{cert, key, ca}, authorities: x509.NewCertPool()}
	if last := t.now.Load(); last != nil && slices.EqualFunc(last.files, next.files, bytes.Equal) {
		return false, nil
	}
	if next.certificate, err = tls.X509KeyPair(cert, key); err != nil {
		return false, fmt.Errorf("--tls-cert %s and --tls-key %s are not a certificate and its key: %w", t.certFile, t.keyFile, err)
	}
	if !next.authorities.AppendCertsFromPEM(ca) {
		return false, fmt.Errorf("--tls-ca %s holds no certificate in PEM", t.caFile)
	}
	t.now.Store(next)
	return true, nil
}

func read(flag, path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", flag, err)
	}
	return data, nil
}

// Expiry returns the end of the certificate that is in use.
func (t *TLS) Expiry() time.Time { return t.now.Load().certificate.Leaf.NotAfter }

// Concern says why the certificate needs an operator's attention, if it does. One
// that other nodes would refuse may still do for the clients of a lone node.
func (t *TLS) Concern() error {
	own := t.now.Load().certificate
	if end := own.Leaf.NotAfter; time.Until(end) < renewWithin {
		return fmt.Errorf("--tls-cert %s is valid only until %s; renew it", t.certFile, end.Format(time.RFC3339))
	}
	chain, err := x509.ParseCertificates(bytes.Join(own.Certificate, nil))
	if err == nil {
		err = t.VerifyNode(chain)
	}
	if err != nil {
		return fmt.Errorf("other nodes with this --tls-ca would refuse --tls-cert %s: %w", t.certFile, err)
	}
	return nil
}

// VerifyNode fails unless the certificates from a handshake are a node's: signed by
// the authority for some host, and good for both ends of a connection.
func (t *TLS) VerifyNode(chain []*x509.Certificate) error {
	switch {
	case len(chain) == 0:
		return errors.New("no certificate was given")
	case len(chain[0].DNSNames)+len(chain[0].IPAddresses) == 0:
		return errors.New("the certificate names no host, so it is not a node's")
	case isPublic(chain[0]):
		return errors.New("the certificate is from a public authority, which signs for anyone; `octrail admin keygen` makes a private one")
	}
	options := x509.VerifyOptions{Roots: t.now.Load().authorities, Intermediates: x509.NewCertPool()}
	for _, c := range chain[1:] {
		options.Intermediates.AddCert(c)
	}
	for _, usage := range []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth} {
		options.KeyUsages = []x509.ExtKeyUsage{usage}
		if _, err := chain[0].Verify(options); err != nil {
			return err
		}
	}
	return nil
}

// isPublic goes by the CA/Browser Forum's policies, one of which every certificate
// that browsers trust must assert. The system's own roots may be absent, or include ours.
func isPublic(c *x509.Certificate) bool {
	return slices.ContainsFunc(c.Policies, func(policy x509.OID) bool { return strings.HasPrefix(policy.String(), "2.23.140.1.") })
}

// ForClients returns the settings of a port that anyone may connect to.
func (t *TLS) ForClients() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS12,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &t.now.Load().certificate, nil },
	}
}

// BetweenNodes returns the settings for either end of a connection that only nodes may make.
func (t *TLS) BetweenNodes() *tls.Config {
	config := t.ForClients()
	config.MinVersion, config.SessionTicketsDisabled = tls.VersionTLS13, true
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &t.now.Load().certificate, nil }
	// The built-in checks would want a host name, and authorities that never change.
	config.InsecureSkipVerify, config.ClientAuth = true, tls.RequireAnyClientCert
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := t.VerifyNode(state.PeerCertificates); err != nil {
			return &tls.CertificateVerificationError{UnverifiedCertificates: state.PeerCertificates, Err: err}
		}
		return nil
	}
	return config
}
