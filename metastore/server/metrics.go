package server

import (
	"context"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/skep-lake/skep/catalog/store"
)

// maxUnknownNames bounds the series that clients can create.
const maxUnknownNames = 200

var methodName = regexp.MustCompile(`^\w{1,80}$`)

type metrics struct {
	duration *prometheus.HistogramVec
	errors   *prometheus.CounterVec
	unknown  *prometheus.CounterVec

	mu           sync.Mutex
	unknownNames map[string]bool
}

func newMetrics(registry prometheus.Registerer, s *store.Store, connections func() int) *metrics {
	with := promauto.With(registry)
	for state, of := range map[string]func(store.PoolStats) int32{
		"in_use": func(p store.PoolStats) int32 { return p.InUse },
		"idle":   func(p store.PoolStats) int32 { return p.Idle },
		"max":    func(p store.PoolStats) int32 { return p.Max },
	} {
		with.NewGaugeFunc(prometheus.GaugeOpts{
			Name: "skep_postgres_connections", Help: "Connections to PostgreSQL.", ConstLabels: prometheus.Labels{"state": state},
		}, func() float64 { return float64(of(s.PoolStats())) })
	}
	with.NewCounterFunc(prometheus.CounterOpts{
		Name: "skep_postgres_wait_seconds_total", Help: "Time spent waiting for a connection to PostgreSQL.",
	}, func() float64 { return s.PoolStats().Waited.Seconds() })
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "skep_thrift_connections", Help: "Open Thrift connections."},
		func() float64 { return float64(connections()) })
	if registry != nil {
		registry.MustRegister(lockGauges{s})
	}
	return &metrics{
		duration: with.NewHistogramVec(prometheus.HistogramOpts{
			Name: "skep_thrift_call_duration_seconds", Help: "Time from a whole request to the last byte of its reply.",
			Buckets: prometheus.ExponentialBuckets(50e-6, 3, 13),
		}, []string{"method"}),
		errors: with.NewCounterVec(prometheus.CounterOpts{
			Name: "skep_thrift_errors_total", Help: `Calls that ended in an exception. The kind "internal" is a failure of the server or PostgreSQL.`,
		}, []string{"method", "kind"}),
		unknown: with.NewCounterVec(prometheus.CounterOpts{
			Name: "skep_thrift_unknown_methods_total", Help: "Calls of methods that are not served.",
		}, []string{"method"}),
		unknownNames: map[string]bool{},
	}
}

// lockGauges asks PostgreSQL at each scrape. If that fails they are left out, so that the other metrics
// still tell what is wrong.
type lockGauges struct{ store *store.Store }

var lockGauge = prometheus.NewDesc("skep_locks", "Metastore locks of the whole catalog.", []string{"state"}, nil)

func (lockGauges) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- lockGauge }

func (g lockGauges) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Second)
	defer cancel()
	if held, waiting, err := g.store.CountLocks(ctx); err == nil {
		metrics <- prometheus.MustNewConstMetric(lockGauge, prometheus.GaugeValue, float64(held), "held")
		metrics <- prometheus.MustNewConstMetric(lockGauge, prometheus.GaugeValue, float64(waiting), "waiting")
	}
}

// durationOf adds a method's series only once it is called.
func (m *metrics) durationOf(method string) func() prometheus.Observer {
	return sync.OnceValue(func() prometheus.Observer { return m.duration.WithLabelValues(method) })
}

func (m *metrics) countUnknown(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.unknownNames[name] {
		if len(m.unknownNames) >= maxUnknownNames || !methodName.MatchString(name) {
			name = "other"
		}
		name = strings.Clone(name)
		m.unknownNames[name] = true
	}
	m.unknown.WithLabelValues(name).Inc()
}
