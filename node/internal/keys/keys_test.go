package keys

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func load(dir string) (*TLS, error) {
	return LoadTLS(filepath.Join(dir, CertFile), filepath.Join(dir, KeyFile), filepath.Join(dir, CAFile))
}

func TestGenerateAgainReplacesOnlyTheCertificate(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "keys")
	must(Generate(dir, []string{"old.example"}))
	before := make(map[string][]byte)
	for _, name := range []string{CAFile, CAKeyFile, CertFile, KeyFile, GossipKeyFile} {
		before[name] = must(os.ReadFile(filepath.Join(dir, name)))
		if mode := must(os.Stat(filepath.Join(dir, name))).Mode(); mode.Perm() != 0o600 {
			t.Errorf("%s is %v", name, mode)
		}
	}
	must(Generate(dir, []string{"*.New.example", "192.0.2.1", "localhost"}))
	for name, was := range before {
		if isSame := bytes.Equal(was, must(os.ReadFile(filepath.Join(dir, name)))); isSame != (name != CertFile) {
			t.Errorf("%s is the same: %v", name, isSame)
		}
	}
	loaded := must(load(dir))
	must(0, loaded.Concern())
	for host, want := range map[string]bool{"a.new.example": true, "192.0.2.1": true, "127.0.0.1": true, "::1": true, "old.example": false} {
		if err := loaded.now.Load().certificate.Leaf.VerifyHostname(host); (err == nil) != want {
			t.Errorf("%s: %v", host, err)
		}
	}
}

func TestBadFilesAndHostsAreNamed(t *testing.T) {
	generate := func(hosts ...string) func(string) error {
		return func(dir string) error { _, err := Generate(dir, hosts); return err }
	}
	loadTLS := func(dir string) error { _, err := load(dir); return err }
	for _, c := range []struct {
		spoilt, want string
		use          func(dir string) error
	}{
		{"", `"host:7420" is not a host`, generate("host:7420")},
		{CAKeyFile, "cannot sign", generate()},
		{KeyFile, "not a PKCS #8 key", generate()},
		{KeyFile, "not a certificate and its key", loadTLS},
		{CAFile, "holds no certificate", loadTLS},
		{GossipKeyFile, "32 bytes in base64", func(dir string) error { _, err := LoadGossipKey(filepath.Join(dir, GossipKeyFile)); return err }},
	} {
		dir := t.TempDir()
		if must(Generate(dir, nil)); c.spoilt != "" {
			must(0, os.WriteFile(filepath.Join(dir, c.spoilt), []byte("c2VjcmV0"), 0o600))
		}
		if got := fmt.Sprint(c.use(dir)); !strings.Contains(got, c.want) || strings.Contains(got, "c2VjcmV0") {
			t.Errorf("got %s, want %q", got, c.want)
		}
	}
}

func TestACertificateThatOtherNodesWouldRefuseIsAConcern(t *testing.T) {
	ours, theirs := t.TempDir(), t.TempDir()
	must(Generate(ours, nil))
	must(Generate(theirs, nil))
	mixed := must(LoadTLS(filepath.Join(ours, CertFile), filepath.Join(ours, KeyFile), filepath.Join(theirs, CAFile)))
	if err := mixed.Concern(); !strings.Contains(fmt.Sprint(err), "would refuse") {
		t.Errorf("got %v", err)
	}
}
