package metrics

import (
	"path"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/grpc/codes"

	"github.com/octrail/octrail/point"
)

const otherReason = "other"

// Calls counts what clients ask of a node. It is safe for concurrent use.
type Calls struct {
	ended   *prometheus.CounterVec
	running *prometheus.GaugeVec
	seconds *prometheus.HistogramVec

	written      prometheus.Counter
	writeSeconds prometheus.Histogram
	rejected     *prometheus.CounterVec
	byReason     map[point.Reason]prometheus.Counter
}

// NewCalls returns counters that are all zero.
func NewCalls() *Calls {
	buckets := []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60}
	c := &Calls{
		ended: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "calls_total", Help: "Calls that have ended, over gRPC or HTTP, by their gRPC status.",
		}, []string{"method", "code"}),
		running: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: prefix + "calls_running", Help: "Calls that have begun and not ended.",
		}, []string{"method"}),
		seconds: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "call_duration_seconds", Help: "From the start of a successful call to its last row. Writes and watches are left out.", Buckets: buckets,
		}, []string{"method"}),
		written: prometheus.NewCounter(prometheus.CounterOpts{
			Name: prefix + "points_written_total", Help: "Points that this node has acknowledged to its clients, repeats included.",
		}),
		writeSeconds: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: prefix + "write_duration_seconds", Help: "From the receipt of a batch to its acknowledgement.", Buckets: buckets,
		}),
		rejected: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: prefix + "points_rejected_total", Help: "Points that this node has rejected, from batches that it otherwise stored.",
		}, []string{"reason"}),
		byReason: make(map[point.Reason]prometheus.Counter),
	}
	// Each starts at zero, or else a rate would miss the first that come.
	for reason, label := range map[point.Reason]string{
		point.NoID: "no_id", point.IDTooLong: "id_too_long",
		point.NoTime: "no_time", point.TimeRange: "time_out_of_range", point.InFuture: "in_future", point.Expired: "expired",
		point.NoPosition: "no_position", point.NotFinite: "not_finite", point.LonRange: "lon_out_of_range", point.LatRange: "lat_out_of_range",
		point.NotUTF8: "not_utf8", point.NoAttrName: "no_attr_name", point.NameTooLong: "attr_name_too_long", point.TextTooLong: "text_too_long",
		point.AttrNotFinite: "attr_not_finite", point.TooManyAttrs: "too_many_attrs", point.TooManyNames: "too_many_attr_names",
	} {
		c.byReason[reason] = c.rejected.WithLabelValues(label)
	}
	c.rejected.WithLabelValues(otherReason)
	return c
}

func (c *Calls) collectors() []prometheus.Collector {
	return []prometheus.Collector{c.ended, c.running, c.seconds, c.written, c.writeSeconds, c.rejected}
}

// Call is one that has begun.
type Call struct {
	calls   *Calls
	method  string
	running prometheus.Gauge
	began   time.Time
}

// Begin takes the full name of a method that the server has registered.
func (c *Calls) Begin(method string) Call {
	method = path.Base(method)
	running := c.running.WithLabelValues(method)
	running.Inc()
	return Call{c, method, running, time.Now()}
}

// End must be called once.
func (c Call) End(code codes.Code) {
	defer c.running.Dec()
	c.calls.ended.WithLabelValues(c.method, code.String()).Inc()
	if code == codes.OK && c.method != "Write" && c.method != "Watch" { // those last as long as their clients like
		c.calls.seconds.WithLabelValues(c.method).Observe(time.Since(c.began).Seconds())
	}
}

// Acknowledge counts a batch of so many rows.
func (c *Calls) Acknowledge(received time.Time, rows int, rejected []point.Rejection) {
	c.writeSeconds.Observe(time.Since(received).Seconds())
	c.written.Add(float64(rows - len(rejected)))
	for _, r := range rejected {
		counter, isKnown := c.byReason[r.Reason]
		if !isKnown {
			counter = c.rejected.WithLabelValues(otherReason)
		}
		counter.Inc()
	}
}
