package keys

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/octrail/octrail/internal/vfs"
)

// The files that Generate makes.
const (
	CAFile        = "ca.pem"
	CAKeyFile     = "ca.key"
	CertFile      = "node.pem"
	KeyFile       = "node.key"
	GossipKeyFile = "gossip.key"
)

const (
	authorityYears = 10
	nodeYears      = 2         // Apple's systems refuse a server's certificate of more than 825 days
	clockSlack     = time.Hour // for a machine whose clock is behind
)

// Generate makes those of a cluster's files that a directory lacks, and always a new
// certificate, for some hosts and loopback. It never replaces a key or an authority.
func Generate(dir string, hosts []string) (expires time.Time, err error) {
	node, err := nodeTemplate(hosts)
	if err != nil {
		return expires, err
	}
	if err := vfs.MakeDir(vfs.OS(), dir); err != nil {
		return expires, err
	}
	authority, err := keepAuthority(dir)
	if err != nil {
		return expires, err
	}
	key, err := keepKey(filepath.Join(dir, KeyFile))
	if err != nil {
		return expires, err
	}
	if _, err := keep(filepath.Join(dir, GossipKeyFile), newGossipKey); err != nil {
		return expires, err
	}
	if authority.Leaf.NotAfter.Before(node.NotAfter) {
		node.NotAfter = authority.Leaf.NotAfter
	}
	cert, err := sign(node, authority.Leaf, key, authority.PrivateKey)
	if err != nil {
		return expires, err
	}
	return node.NotAfter, vfs.WriteFile(vfs.OS(), filepath.Join(dir, CertFile), cert)
}

func nodeTemplate(hosts []string) (*x509.Certificate, error) {
	now := time.Now().Truncate(time.Second)
	node := &x509.Certificate{
		Subject: pkix.Name{CommonName: "Octrail node"}, NotBefore: now.Add(-clockSlack), NotAfter: now.AddDate(nodeYears, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, BasicConstraintsValid: true,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	hostName := regexp.MustCompile(`^(\*\.)?[\w-]{1,63}(\.[\w-]{1,63})*$`)
	for _, host := range slices.Concat(hosts, []string{"localhost", "127.0.0.1", "::1"}) {
		switch ip, name := net.ParseIP(host), strings.ToLower(host); {
		case ip != nil && !slices.ContainsFunc(node.IPAddresses, ip.Equal):
			node.IPAddresses = append(node.IPAddresses, ip)
		case ip != nil, slices.Contains(node.DNSNames, name):
		case hostName.MatchString(name):
			node.DNSNames = append(node.DNSNames, name)
		default:
			return nil, fmt.Errorf("%.80q is not a host; give a name or an IP address, with no port", host)
		}
	}
	return node, nil
}

func keepAuthority(dir string) (authority tls.Certificate, err error) {
	certPath, keyPath := filepath.Join(dir, CAFile), filepath.Join(dir, CAKeyFile)
	_, err = keep(certPath, func() ([]byte, error) {
		key, err := keepKey(keyPath)
		if err != nil {
			return nil, err
		}
		template := &x509.Certificate{
			// A name of its own tells two authorities apart while one replaces the other.
			Subject:   pkix.Name{CommonName: "Octrail cluster " + rand.Text()[:8]},
			NotBefore: time.Now().Add(-clockSlack), NotAfter: time.Now().AddDate(authorityYears, 0, 0),
			KeyUsage: x509.KeyUsageCertSign, BasicConstraintsValid: true, IsCA: true, MaxPathLenZero: true,
		}
		return sign(template, template, key, key)
	})
	if err != nil {
		return authority, err
	}
	if authority, err = tls.LoadX509KeyPair(certPath, keyPath); err != nil {
		return authority, fmt.Errorf("%s cannot sign: %w; put its %s beside it, or use an empty directory for a new authority", certPath, err, CAKeyFile)
	}
	return authority, nil
}

func keepKey(path string) (crypto.Signer, error) {
	text, err := keep(path, func() ([]byte, error) {
		key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		if err != nil {
			return nil, err
		}
		der, err := x509.MarshalPKCS8PrivateKey(key)
		return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), err
	})
	if err != nil {
		return nil, err
	}
	if block, _ := pem.Decode(text); block != nil {
		key, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if signer, ok := key.(crypto.Signer); ok {
			return signer, nil
		}
	}
	return nil, fmt.Errorf("%s is not a PKCS #8 key in PEM; remove it to have a new one made", path)
}

// keep returns a file, which it makes if there is none.
func keep(path string, create func() ([]byte, error)) ([]byte, error) {
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	if data, err = create(); err != nil {
		return nil, err
	}
	return data, vfs.WriteFile(vfs.OS(), path, data)
}

func sign(template, parent *x509.Certificate, key crypto.Signer, parentKey crypto.PrivateKey) ([]byte, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), err
}
