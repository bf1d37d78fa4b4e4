package main

import (
	"encoding/json"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/spf13/pflag"

	"github.com/octrail/octrail/node"
)

// settle returns what serve would start with.
func settle(t *testing.T, line string) (config node.Config) {
	t.Helper()
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	addServeFlags(flags, &config)
	addSecurityFlags(flags, &config)
	if err := flags.Parse(words(line)); err != nil {
		t.Fatal(err)
	}
	if err := fillFlags(flags); err != nil {
		t.Fatal(err)
	}
	return config
}

func TestAFlagComesBeforeItsVariableAndThatBeforeTheFile(t *testing.T) {
	inScratch(t)
	writeFile(t, "octrail.toml", `
name = "file"
zone = "file"
data = "file"
auth = true
insecure = true
replicas = 5
memory = "2GiB"
replace-after = "1h"
join = ["a:1", "b:1"]
allow-host = ["file"]
`)
	for name, value := range map[string]string{
		"CONFIG": "octrail.toml", "NAME": "variable", "ZONE": "variable", "DATA": "", "INSECURE": "false", "ALLOW_HOST": "x,y", "PORT": "tcp://service",
	} {
		t.Setenv("OCTRAIL_"+name, value)
	}
	want := node.Config{
		Name: "flag", Zone: "variable", Dir: "file", Listen: "127.0.0.1:7420", Auth: true, Replicas: 5, Memory: 2 << 30, ReplaceAfter: time.Hour,
		Join: []string{"a:1", "b:1"}, AllowHosts: []string{"x", "y"},
	}
	if got := settle(t, "--name flag"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestTheDocumentedFileIsAccepted(t *testing.T) {
	page, err := os.ReadFile("../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	inScratch(t)
	writeFile(t, "octrail.toml", string(regexp.MustCompile("(?s)```toml(.*?)```").FindSubmatch(page)[1]))
	if got := settle(t, "--config octrail.toml"); !got.Auth || len(got.Join) != 3 || got.GossipKey == "" {
		t.Errorf("got %+v", got)
	}
}

// No --data is given, so a setting that is wrongly accepted starts no server.
func TestABadSettingIsWrongUsageAndSaysWhereItIs(t *testing.T) {
	inScratch(t)
	for text, cause := range map[string]string{
		`tls_cert = "x"`:        `octrail.toml: unknown key "tls_cert"`,
		"[serve]\nauth = true":  `unknown key "serve"`,
		`config = "other"`:      `unknown key "config"`,
		"\nzone: a":             "octrail.toml, line 2",
		`zone = ["a", "b"]`:     "zone takes one value",
		`zone = {a = 1}`:        "zone must be text",
		`auth = "perhaps"`:      "--auth",
		`memory = "lots"`:       "want a size",
		"auth=true\nauth=false": "already defined",
	} {
		writeFile(t, "octrail.toml", text)
		expect(t, exitUsage, "serve --config octrail.toml", cause)
	}
	expect(t, exitUsage, "serve --config absent.toml", "absent.toml")
	t.Setenv("OCTRAIL_AUTH", "perhaps")
	expect(t, exitUsage, "serve", "OCTRAIL_AUTH")
}

func TestHelpKeepsTheTokenToItself(t *testing.T) {
	t.Setenv("OCTRAIL_TOKEN", "oct_SECRET")
	if help := expect(t, exitDone, "query --help", ""); strings.Contains(help, "oct_SECRET") {
		t.Error(help)
	}
}

func TestVersionAndCompletion(t *testing.T) {
	var version struct {
		Version string
		Cluster int `json:"cluster_version"`
	}
	if err := json.Unmarshal([]byte(expect(t, exitDone, "version --json", "")), &version); err != nil || version.Cluster != node.ClusterVersion ||
		!strings.HasPrefix(expect(t, exitDone, "version", ""), "octrail "+version.Version+", ") {
		t.Errorf("got %+v, %v", version, err)
	}
	for _, shell := range []string{"bash", "zsh", "fish"} {
		if script := expect(t, exitDone, "completion "+shell, ""); !strings.Contains(script, "__complete") {
			t.Errorf("%s: %.200s", shell, script)
		}
	}
	expect(t, exitUsage, "completion csh", "choose from bash")
	for line, want := range map[string]string{"admin token cr": "create\t", "serve --tls-k": "--tls-key\t"} {
		if got := expect(t, exitDone, "__complete "+line, ""); !strings.HasPrefix(got, want) {
			t.Errorf("%s is completed by %q", line, got)
		}
	}
}
