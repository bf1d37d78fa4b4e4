package e2e

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"
)

// site stands in for the three machines of a deployment. Each is an address on
// loopback, and has a directory for its volume.
type site struct {
	t     *testing.T
	hosts [3]string
	dir   string // what is in /etc/octrail, and the tests' own files
	web   *http.Client
	token string   // the first, once it has been read
	flags []string // that client commands need
	logs  []string
}

// sitePorts replaces the first three digits of 7420 to 7423, which a real node here may have on every address.
const sitePorts = "2842"

func newSite(t *testing.T) *site {
	s := &site{t: t, dir: t.TempDir(), web: &http.Client{Transport: &http.Transport{DisableKeepAlives: true}}}
	network := fmt.Sprintf("127.%d.%d.", 1+rand.IntN(254), rand.IntN(256))
	s.hosts = [3]string{network + "1", network + "2", network + "3"}
	l, err := net.Listen("tcp", s.hosts[0]+":0")
	if err != nil {
		t.Skipf("this system has only one loopback address: %v", err)
	}
	must(t, l.Close())
	t.Parallel()
	return s
}

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	must(t, err)
	return string(text)
}

func (s *site) writeFile(name, text string) (path string) {
	path = filepath.Join(s.dir, name)
	must(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// await is eventually for a try that costs a process, or a handshake.
func (s *site) await(try func() error) {
	s.t.Helper()
	eventually(s.t, func() error {
		err := try()
		if err != nil {
			time.Sleep(250 * time.Millisecond)
		}
		return err
	})
}

func (s *site) volume(node int) string { return filepath.Join(s.dir, fmt.Sprint("volume", node)) }

// localize turns what a node is given into the same for this site. Names are what the deployment calls its machines.
func (s *site) localize(text string, node int, names [3]string) string {
	pairs := []string{"/var/lib/octrail", s.volume(node), "/etc/octrail", s.dir, "0.0.0.0:742", s.hosts[node] + ":" + sitePorts}
	for i, name := range names {
		pairs = append(pairs, name+":742", s.hosts[i]+":"+sitePorts, "--advertise="+name, "--advertise="+s.hosts[i])
	}
	text = strings.NewReplacer(pairs...).Replace(text)
	for _, m := range regexp.MustCompile(`([\w.-]*):\d{4,5}\b|--advertise=(\S+)`).FindAllStringSubmatch(text, -1) {
		if !slices.Contains(s.hosts[:], m[1]+m[2]) {
			s.t.Fatalf("%s would be left pointing outside the test", m[0])
		}
	}
	return text
}

// launch starts a program that must exit 0 at the SIGTERM which ends the test, and returns the path of its log.
func (s *site) launch(program string, args, env []string) (log string) {
	out, err := os.CreateTemp(s.dir, "*.log")
	must(s.t, err)
	defer out.Close()
	cmd := exec.Command(program, args...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append([]string{}, env...), out, out
	must(s.t, cmd.Start())
	s.t.Cleanup(func() {
		if err := errors.Join(cmd.Process.Signal(syscall.SIGTERM), cmd.Wait()); err != nil || s.t.Failed() {
			s.t.Errorf("%q: %v\n%s", cmd.Args, err, readText(s.t, out.Name()))
		}
	})
	return out.Name()
}

func (s *site) serve(node int, names [3]string, args, env []string) {
	local := func(list []string) []string { return strings.Fields(s.localize(strings.Join(list, " "), node, names)) }
	s.logs = append(s.logs, s.launch(binary, local(args), local(env)))
}

// secure makes the keys.
func (s *site) secure() {
	if o := octrail(s.t, "", append([]string{"admin", "keygen", s.dir}, s.hosts[:]...)...); o.status != 0 {
		s.t.Fatal(o)
	}
	trust, ca := &tls.Config{RootCAs: x509.NewCertPool()}, filepath.Join(s.dir, "ca.pem")
	trust.RootCAs.AppendCertsFromPEM([]byte(readText(s.t, ca)))
	s.web.Transport, s.flags = &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}, []string{"--tls-ca", ca}
}

func (s *site) get(url string) (string, error) {
	req, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, url, nil)
	must(s.t, err)
	if s.token != "" {
		req.Header.Set("Authorization", "Bearer "+s.token)
	}
	resp, err := s.web.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, resp.Status, body)
	}
	return string(body), err
}

// probe waits until every node passes a check, whose URL names 127.0.0.1 and the usual port.
func (s *site) probe(url string) {
	for _, host := range s.hosts {
		local := strings.Replace(url, "127.0.0.1:742", host+":"+sitePorts, 1)
		if local == url {
			s.t.Fatalf("%s is not a node's own port", url)
		}
		s.await(func() error {
			_, err := s.get(local)
			return err
		})
	}
}

func (s *site) try(stdin string, args ...string) outcome {
	if s.token != "" {
		args = append(args, "--token", s.token)
	}
	return octrail(s.t, stdin, slices.Concat(args, s.flags, []string{"--addr", s.hosts[1] + ":" + sitePorts + "0"})...)
}

func (s *site) run(stdin string, args ...string) string {
	s.t.Helper()
	o := s.try(stdin, args...)
	if o.status != 0 {
		s.t.Fatalf("octrail %q: %v", args, o)
	}
	return o.stdout
}

// use checks that the nodes are one cluster, which stores a point. Where there is a first token, tokenFile is its path in a volume.
func (s *site) use(tokenFile string) {
	s.await(func() error {
		for node := 0; node < len(s.hosts) && tokenFile != ""; node++ {
			text, _ := os.ReadFile(filepath.Join(s.volume(node), tokenFile)) // only one node has it
			s.token = cmp.Or(strings.TrimSpace(string(text)), s.token)
		}
		o := s.try("", "admin", "status", "--json")
		if !strings.Contains(o.stdout, `"healthy":true`) || strings.Count(o.stdout, `"state":"up"`) != len(s.hosts) {
			return errors.New(o.String())
		}
		return nil
	})
	s.run("id,time,lon,lat\na,2024-01-01T00:00:00Z,1,2\n", "import", "buses", "-")
	if got := s.run("", "query", "buses", "--count"); got != "1\n" {
		s.t.Errorf("the count is %q", got)
	}
}

// runTool skips the test unless a program is installed.
func runTool(t *testing.T, stdin, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), needTool(t, program), args...)
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%q: %v\n%s", cmd.Args, err, out)
	}
	return string(out)
}

func needTool(t *testing.T, program string) (path string) {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil {
		t.Skipf("there is no %s on PATH", program)
	}
	return path
}

func TestTheComposeFileMakesAClusterThatPrometheusScrapes(t *testing.T) {
	var compose struct {
		Services map[string]struct {
			Command     []string
			Environment map[string]string
			Healthcheck struct{ Test []string }
		}
	}
	must(t, yaml.Unmarshal([]byte(readText(t, "../deploy/compose.yaml")), &compose))
	s, names := newSite(t), [3]string{"n1", "n2", "n3"}
	for node, name := range names {
		var env []string
		for key, value := range compose.Services[name].Environment {
			env = append(env, key+"="+value)
		}
		s.serve(node, names, compose.Services[name].Command, env)
	}
	check := compose.Services["n1"].Healthcheck.Test
	s.probe(check[len(check)-1])
	s.use("")
	s.startPrometheus(s.localize(readText(t, "../deploy/prometheus/prometheus.yml"), 0, names))
}

// pod is what the tests need of the StatefulSet's container.
type pod struct {
	Args                          []string
	Ports                         []map[string]any
	LivenessProbe, ReadinessProbe map[string]any
}

func readPod(t *testing.T) (p pod, names [3]string) {
	for documents := yaml.NewDecoder(strings.NewReader(readText(t, "../deploy/kubernetes.yaml"))); ; {
		var document any
		must(t, documents.Decode(&document))
		text, err := json.Marshal(document) // whose decoder matches names in any letter case
		var set struct {
			Kind     string
			Metadata struct{ Name string }
			Spec     struct {
				ServiceName string
				Template    struct{ Spec struct{ Containers []pod } }
			}
		}
		if must(t, errors.Join(err, json.Unmarshal(text, &set))); set.Kind == "StatefulSet" {
			for i := range names {
				names[i] = fmt.Sprintf("%s-%d.%s", set.Metadata.Name, i, set.Spec.ServiceName)
			}
			return set.Spec.Template.Spec.Containers[0], names
		}
	}
}

func (p pod) url(probe map[string]any) string {
	get := probe["httpGet"].(map[string]any)
	port := p.Ports[slices.IndexFunc(p.Ports, func(port map[string]any) bool { return port["name"] == get["port"] })]
	return strings.ToLower(fmt.Sprintf("%s://127.0.0.1:%v%s", get["scheme"], port["containerPort"], get["path"]))
}

func TestTheStatefulSetMakesASecuredClusterThatPrometheusScrapes(t *testing.T) {
	p, names := readPod(t)
	s := newSite(t)
	s.secure()
	for node, name := range names {
		name, _, _ = strings.Cut(name, ".")
		args := strings.NewReplacer("$(POD_IP)", s.hosts[node], "$(POD_NAME)", name).Replace(strings.Join(p.Args, " "))
		s.serve(node, names, strings.Fields(args), []string{"OCTRAIL_ZONE="})
	}
	s.probe(p.url(p.LivenessProbe))
	s.probe(p.url(p.ReadinessProbe))
	s.use("data/admin.token")
	for _, log := range s.logs {
		text := readText(t, log)
		for line := range strings.Lines(text[:strings.LastIndex(text, "\n")+1]) {
			if !json.Valid([]byte(line)) {
				t.Errorf("this is not JSON: %s", line)
			}
		}
	}
	s.checkMonitoring()
}

func TestTheSystemdUnitMakesASecuredCluster(t *testing.T) {
	unit, settings := readText(t, "../deploy/systemd/octrail.service"), readText(t, "../deploy/systemd/octrail.toml")
	args := strings.Fields(regexp.MustCompile(`(?m)^ExecStart=\S+/octrail (.*)`).FindStringSubmatch(unit)[1])
	s, names := newSite(t), [3]string{"10.0.0.1", "10.0.0.2", "10.0.0.3"}
	s.secure()
	for node, name := range names {
		own := strings.NewReplacer(`listen = "`+names[0], `listen = "`+name, `"n1"`, fmt.Sprintf(`"n%d"`, node+1)).Replace(settings)
		args[slices.Index(args, "--config")+1] = s.writeFile(name+".toml", s.localize(own, node, names))
		s.serve(node, names, args, nil)
	}
	s.use("admin.token")

	// It checks that the program exists, and only warns of most mistakes.
	installed := s.writeFile("octrail.service", strings.Replace(unit, "/usr/local/bin/octrail", binary, 1))
	if out := runTool(t, "", "systemd-analyze", "verify", installed); strings.Contains(out, "octrail") {
		t.Error(out)
	}
	runTool(t, "", "systemd-analyze", "security", "--offline=true", "--threshold=20", installed)
}

func TestTheImageServesOnceItIsToldHow(t *testing.T) {
	var args []string
	must(t, json.Unmarshal(regexp.MustCompile(`(?m)^CMD (.*)`).FindSubmatch([]byte(readText(t, "../deploy/Dockerfile")))[1], &args))
	s := newSite(t)
	s.serve(1, s.hosts, args, []string{"OCTRAIL_INSECURE=true"})
	s.await(func() error {
		_, err := s.get("http://" + s.hosts[1] + ":" + sitePorts + "1/readyz")
		return err
	})
}
