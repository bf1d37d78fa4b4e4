package metrics

import (
	"log/slog"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

const (
	prefix = "octrail_"

	// maxScrapes may run at once. Further ones get a 503.
	maxScrapes = 8
)

// Handler serves the metrics of the process and of its calls, and whatever report
// gives at each scrape. It has a registry of its own, so nodes may share a process.
func Handler(calls *Calls, logger *slog.Logger, report func(Scrape)) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), reporter(report))
	registry.MustRegister(calls.collectors()...)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorLog: slog.NewLogLogger(logger.Handler(), slog.LevelWarn), ErrorHandling: promhttp.ContinueOnError, MaxRequestsInFlight: maxScrapes,
		OfferedCompressions: []promhttp.Compression{promhttp.Identity, promhttp.Gzip},
	})
}

// reporter describes nothing beforehand, so that each metric is named in just one place.
type reporter func(Scrape)

func (reporter) Describe(chan<- *prometheus.Desc)       {}
func (r reporter) Collect(out chan<- prometheus.Metric) { r(Scrape{out: out}) }

// Scrape takes the values of one moment. Names are given without their prefix.
type Scrape struct {
	out            chan<- prometheus.Metric
	labels, values []string
}

// With returns a Scrape whose metrics have one more label.
func (s Scrape) With(label, value string) Scrape {
	n := len(s.labels)
	return Scrape{s.out, append(s.labels[:n:n], label), append(s.values[:n:n], value)}
}

// Gauge reports a value that may rise and fall.
func (s Scrape) Gauge(name string, value float64, help string) {
	s.report(prometheus.GaugeValue, name, value, help)
}

// Flag reports a gauge that is 1 or 0.
func (s Scrape) Flag(name string, holds bool, help string) {
	if holds {
		s.Gauge(name, 1, help)
	} else {
		s.Gauge(name, 0, help)
	}
}

// Counter reports a value that only rises, but for a restart. Its name must end in _total.
func (s Scrape) Counter(name string, value float64, help string) {
	s.report(prometheus.CounterValue, name, value, help)
}

func (s Scrape) report(kind prometheus.ValueType, name string, value float64, help string) {
	desc := prometheus.NewDesc(prefix+name, help, s.labels, nil)
	metric, err := prometheus.NewConstMetric(desc, kind, value, s.values...)
	if err != nil {
		metric = prometheus.NewInvalidMetric(desc, err)
	}
	s.out <- metric
}
