// Package server is the metastore's Thrift endpoint, for the clients of Hive 2, 3 and 4 alike. It speaks
// the binary protocol: unframed, in SASL frames or over HTTP. It translates calls for the catalog, and decides nothing.
package server

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/skep-lake/skep/catalog/service"
	"github.com/skep-lake/skep/internal/access"
	"github.com/skep-lake/skep/internal/flow"
	"github.com/skep-lake/skep/metastore/internal/port"
)

const (
	// maxRequest is Hive's own limit.
	maxRequest = 100 << 20
	// maxBuffered bounds the bytes of all the requests and replies in progress.
	maxBuffered = 512 << 20
)

// Options are optional.
type Options struct {
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	// Guard, if set, lets in only its users.
	Guard *access.Guard
}

// Server serves one catalog.
type Server struct {
	service *service.Service
	guard   *access.Guard
	log     *slog.Logger
	metrics *metrics
	methods map[string]*served
	started time.Time
	port    *port.Port
	budget  *flow.Budget
	// ctx cannot be cancelled, which spares each query a watcher. A call runs to its end even if its
	// client has gone.
	ctx context.Context
}

// New returns a server for a catalog.
func New(catalog *service.Service, opts Options) *Server {
	s := &Server{
		service: catalog, guard: opts.Guard, log: cmp.Or(opts.Logger, slog.Default()), budget: flow.NewBudget(maxBuffered),
		methods: map[string]*served{}, started: time.Now(), ctx: context.Background(),
	}
	// A client may idle for ever, as Spark does.
	s.port = port.New(port.Config{
		Name: "thrift", Guard: s.guard, Logger: s.log, MaxMessage: maxRequest, Budget: s.budget,
		Open: func(client *port.Client) port.Handler { return (&conn{server: s, client: client}).handle },
	})
	s.metrics = newMetrics(opts.Metrics, catalog.Store(), s.port.Connections)
	for _, table := range methodTables() {
		for _, m := range table {
			if s.methods[m.Name] != nil {
				panic("metastore method served twice: " + m.Name)
			}
			s.methods[m.Name] = &served{method: m, duration: s.metrics.durationOf(m.Name)}
		}
	}
	return s
}

// Serve accepts connections until Shutdown, and then returns nil.
func (s *Server) Serve(listener net.Listener) error { return s.port.Serve(listener) }

// Shutdown stops accepting, closes idle connections, and lets the calls in progress finish and answer.
// If ctx ends first, it closes their connections too.
func (s *Server) Shutdown(ctx context.Context) error { return s.port.Shutdown(ctx) }
