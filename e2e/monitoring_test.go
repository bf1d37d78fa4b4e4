package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	alertsFile     = "../deploy/prometheus/alerts.yml"
	dashboardFile  = "../deploy/grafana/dashboard.json"
	monitoringPage = "../docs/monitoring.md"
)

// matches returns the first group of each match, of which there must be some.
func matches(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, m[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found
}

func TestEveryAlertHasARunbookEntryAndCanFire(t *testing.T) {
	alerts, page, cases := readText(t, alertsFile), readText(t, monitoringPage), readText(t, "../deploy/prometheus/alerts_test.yml")
	names, links := matches(t, `- alert: (\w+)`, alerts), matches(t, `runbook: docs/monitoring.md#(\w+)`, alerts)
	if entries := matches(t, `(?m)^### (Octrail\w+)\n\n\S`, page); !slices.Equal(entries, names) {
		t.Errorf("the alerts are %v, and the runbook has %v", names, entries)
	}
	if fired := matches(t, `alertname="(\w+)"`, cases); !slices.Equal(fired, names) {
		t.Errorf("the alerts are %v, and the cases fire %v", names, fired)
	}
	if !slices.EqualFunc(names, links, strings.EqualFold) {
		t.Errorf("the alerts are %v, and they link to %v", names, links)
	}
	runTool(t, "", "promtool", "check", "config", "../deploy/prometheus/prometheus.yml")
	runTool(t, "", "promtool", "test", "rules", "../deploy/prometheus/alerts_test.yml")
}

// checkMonitoring follows the monitoring page, on a secured site.
func (s *site) checkMonitoring() {
	t, page := s.t, readText(s.t, monitoringPage)
	s.try("", "query", "missing") // so that some call has failed
	secret := s.run("", strings.Fields(matches(t, `(?m)^octrail (admin token create .*) >`, page)[0])...)
	s.token = strings.TrimSpace(secret)
	if o := s.try("", "query", "buses"); o.status == 0 {
		t.Errorf("Prometheus's token reads points: %v", o)
	}

	var scrapes []string
	s.await(func() (err error) { // some come with the leader's first survey
		scrapes = nil
		for _, host := range s.hosts {
			text, failure := s.get("https://" + host + ":" + sitePorts + "1/metrics")
			scrapes, err = append(scrapes, text), errors.Join(err, failure)
		}
		all := strings.Join(scrapes, "")
		for _, file := range []string{alertsFile, dashboardFile, monitoringPage} {
			for _, name := range matches(t, `\b((?:octrail|process|go)_[a-z0-9_]+)`, readText(t, file)) {
				if !strings.Contains(all, "\n# TYPE "+strings.TrimSuffix(name, "_bucket")+" ") {
					err = errors.Join(err, fmt.Errorf("%s has %s, which no node serves", file, name))
				}
			}
		}
		return err
	})
	for _, name := range matches(t, `# TYPE (octrail_\w+)`, strings.Join(scrapes, "")) {
		if !strings.Contains(page, "`"+name+"`") {
			t.Errorf("%s does not describe %s", monitoringPage, name)
		}
	}
	for _, text := range scrapes {
		runTool(t, text, "promtool", "check", "metrics")
	}

	s.writeFile("octrail.token", secret)
	config := matches(t, "(?s)```yaml\n(.*?)```", page)[0]
	s.startPrometheus(s.localize(strings.ReplaceAll(config, "/etc/prometheus", s.dir), 0, [3]string{"10.0.0.1", "10.0.0.2", "10.0.0.3"}))
	s.checkDashboard()
}

// startPrometheus returns once it has scraped every node, and has all the rules.
func (s *site) startPrometheus(config string) {
	s.writeFile("alerts.yml", readText(s.t, alertsFile))
	s.launch(needTool(s.t, "prometheus"), []string{
		"--config.file", s.writeFile("prometheus.yml", strings.ReplaceAll(config, "scrape_interval: 15s", "scrape_interval: 2s")),
		"--storage.tsdb.path", s.t.TempDir(), "--web.listen-address", s.prometheus(),
	}, nil)
	s.await(func() error { return s.gives(`sum(up{job="octrail"} * octrail_ready) == 3`) })
	rules, err := s.get("http://" + s.prometheus() + "/api/v1/rules")
	if want := strings.Count(readText(s.t, alertsFile), "- alert:"); err != nil || strings.Count(rules, `"type":"alerting"`) != want {
		s.t.Errorf("want %d alerts, got %.500s, %v", want, rules, err)
	}
}

func (s *site) prometheus() string { return s.hosts[0] + ":" + sitePorts + "9" }

// gives fails unless Prometheus has some result for a query.
func (s *site) gives(query string) error {
	answer, err := s.get("http://" + s.prometheus() + "/api/v1/query?query=" + url.QueryEscape(query))
	if err == nil && !strings.Contains(answer, `"value":`) {
		err = fmt.Errorf("%s gives %s", query, answer)
	}
	return err
}

func (s *site) checkDashboard() {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text := readText(s.t, dashboardFile)
	must(s.t, json.Unmarshal([]byte(text), &dashboard))
	variables, asked := strings.NewReplacer("$job", "octrail", "$__rate_interval", "1m"), 0
	for _, panel := range dashboard.Panels {
		for _, target := range panel.Targets {
			asked++
			s.await(func() error { return s.gives(variables.Replace(target.Expr)) })
		}
	}
	if want := strings.Count(text, `"expr"`); asked != want || want == 0 {
		s.t.Errorf("asked %d of the dashboard's %d queries", asked, want)
	}
}
