// Package httpapi serves the catalog over HTTP: a JSON API, pages for people, health checks and metrics.
package httpapi

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/go-chi/chi/v5"
	"github.com/go-chi/chi/v5/middleware"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/skep-lake/skep/catalog/service"
	"github.com/skep-lake/skep/http/internal/browse"
	"github.com/skep-lake/skep/internal/access"
	"github.com/skep-lake/skep/internal/flow"
)

const (
	readyTimeout = 3 * time.Second
	// maxBuffered bounds the bytes of all the responses in progress.
	maxBuffered = 128 << 20
)

// Config is what the routes serve.
type Config struct {
	Catalog *service.Service
	// Thrift is where the metastore listens, for the snippets that pages show.
	Thrift netip.AddrPort
	// Hosts are the names, besides localhost and addresses, by which people may reach the server.
	Hosts []string
	// Guard, if set, lets in only its users, who can also post Thrift calls to Metastore.
	Guard     *access.Guard
	Metastore http.Handler
	Metrics   prometheus.Gatherer
	Logger    *slog.Logger
	// Draining, if set, is closed once the server has begun to stop.
	Draining <-chan struct{}
}

type server struct {
	Config
	browser *browse.Browser
}

// NewHandler returns all the routes.
func NewHandler(config Config) http.Handler {
	config.Logger = cmp.Or(config.Logger, slog.Default())
	s := &server{config, browse.New(config.Catalog)}

	router := chi.NewRouter()
	router.Use(middleware.GetHead)
	// Probes tell nothing of the catalog, and come by any name.
	router.Get("/healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	router.Get("/readyz", s.ready)

	calls := router.With(s.guard, s.authorize) // the metastore has a budget of its own
	calls.Post(thriftPath, s.serveThrift)
	calls.Post(hiveThriftPath, s.serveThrift)
	guarded := router.With(s.guard, s.authorize, flow.NewBudget(maxBuffered).Responses)
	guarded.Method(http.MethodGet, "/metrics", promhttp.HandlerFor(config.Metrics, promhttp.HandlerOpts{}))
	guarded.Get(apiRoot+"/openapi.json", s.serveOpenAPI)
	for _, op := range s.operations() {
		guarded.Method(op.method, op.path, s.apiHandler(op))
	}
	s.routePages(guarded)
	guarded.NotFound(func(w http.ResponseWriter, r *http.Request) {
		s.fail(w, r, newProblem(http.StatusNotFound, "There is nothing at this address."))
	})
	guarded.MethodNotAllowed(func(w http.ResponseWriter, r *http.Request) {
		// Each path has one method.
		allowed := "GET, HEAD"
		if router.Match(chi.NewRouteContext(), http.MethodPost, r.URL.EscapedPath()) {
			allowed = http.MethodPost
		}
		w.Header().Set("Allow", allowed)
		s.fail(w, r, newProblem(http.StatusMethodNotAllowed, "This address takes only "+allowed+"."))
	})
	return router
}

// ready asks PostgreSQL each time. The cause goes to the log only, as it names hosts and users.
func (s *server) ready(w http.ResponseWriter, r *http.Request) {
	select {
	case <-s.Draining:
		http.Error(w, "not ready: the server is stopping", http.StatusServiceUnavailable)
		return
	default:
	}
	ctx, cancel := context.WithTimeout(r.Context(), readyTimeout)
	defer cancel()
	if err := s.Catalog.Store().Ready(ctx); err != nil {
		s.Logger.Warn("not ready", "error", err)
		http.Error(w, "not ready: the catalog's database cannot be used", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
