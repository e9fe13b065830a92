package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/skep-lake/skep/catalog/service"
	httpapi "github.com/skep-lake/skep/http"
	"github.com/skep-lake/skep/metastore/hs2"
	"github.com/skep-lake/skep/metastore/server"
	"github.com/skep-lake/skep/sync/watch"
)

type serveOptions struct {
	catalogOptions
	access                        accessOptions
	thriftAddr, hs2Addr, httpAddr string
	demo                          bool
	httpHosts                     []string
	watch                         watch.Config
}

func newServeCommand() *cobra.Command {
	var opts serveOptions
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the metastore",
		Long:  "Run the metastore. Without --database-url it runs a private PostgreSQL in the data directory.",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return serve(cmd.Context(), opts, cmd.ErrOrStderr()) },
	}
	flags := cmd.Flags()
	opts.addFlags(flags)
	flags.StringVar(&opts.thriftAddr, "thrift-addr", defaultThriftAddr, "`ADDRESS` of the metastore's Thrift endpoint")
	flags.StringVar(&opts.hs2Addr, "hs2-addr", "127.0.0.1:10000", "`ADDRESS` of the HiveServer2 endpoint")
	flags.StringVar(&opts.httpAddr, "http-addr", "127.0.0.1:8080", "`ADDRESS` of the HTTP endpoint")
	opts.access.addFlags(flags)
	flags.StringSliceVar(&opts.httpHosts, "http-host", nil, "a host `NAME` by which people reach the HTTP endpoint, besides localhost and addresses; may be repeated")
	flags.BoolVar(&opts.demo, "demo", false, "write a small demo table, and print what to try")
	addWatchFlags(flags, &opts.watch)
	return cmd
}

func serve(ctx context.Context, opts serveOptions, stderr io.Writer) error {
	log := slog.New(slog.NewTextHandler(stderr, nil))
	guard, tlsConfig, err := opts.access.load(log)
	if err != nil {
		return err
	}
	// Listening comes first, so that a taken port is reported before anything is made.
	ports := listeners{access: opts.access, tls: tlsConfig}
	defer ports.close()
	thriftPort := ports.open("--thrift-addr", opts.thriftAddr)
	hs2Port := ports.open("--hs2-addr", opts.hs2Addr)
	httpPort := ports.open("--http-addr", opts.httpAddr)
	if ports.err != nil {
		return ports.err
	}
	return opts.withCatalog(ctx, log, func(ctx context.Context, catalog *service.Service) error {
		metrics := prometheus.NewRegistry()
		metrics.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

		parts := newServices(ctx)
		// The live heap is so small that Go would collect several times in each batch of partitions. These
		// pages are never touched, so they cost no memory themselves.
		defer runtime.KeepAlive(make([]byte, 24<<20))
		opts.watch.Logger = log
		if err := parts.startWatching(opts.watch, catalog, guard, metrics); err != nil {
			return err
		}
		statements := &hs2.Server{Catalog: service.Local{Service: catalog}, Files: catalog.Files, Guard: guard, Logger: log}
		thrift := server.New(catalog, server.Options{Logger: log, Metrics: metrics, Guard: guard})
		web := &http.Server{
			Handler: httpapi.NewHandler(httpapi.Config{
				Catalog: catalog, Thrift: thriftPort.Addr().(*net.TCPAddr).AddrPort(), Hosts: opts.httpHosts,
				Guard: guard, Metastore: thrift, Metrics: metrics, Logger: log, Draining: parts.ctx.Done(),
			}),
			MaxHeaderBytes: 64 << 10, ReadTimeout: 10 * time.Second, WriteTimeout: 2 * time.Minute, IdleTimeout: 2 * time.Minute,
			ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
		}
		parts.serve(thriftPort, thrift)
		parts.serve(hs2Port, statements)
		parts.serve(httpPort, web)
		parts.drain(web, thrift, statements)

		at := opts.access.addresses(thriftPort.Addr(), hs2Port.Addr(), httpPort.Addr())
		fmt.Fprintf(stderr, "skep is ready\n  metastore  %s\n  jdbc       %s\n  http       %s\n  warehouse  %s\n", at.thrift, at.jdbc, at.http, catalog.Warehouse())
		if opts.demo {
			parts.Go(func() error { return runDemo(parts.ctx, stderr, thrift, guard, at) })
		}
		return parts.Wait()
	})
}

// listeners opens addresses and keeps the first error.
type listeners struct {
	access accessOptions
	tls    *tls.Config
	all    []net.Listener
	err    error
}

func (l *listeners) open(flag, address string) net.Listener {
	if l.err != nil {
		return nil
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		l.err = usageError{fmt.Errorf("%s: %w", flag, err)}
		return nil
	}
	if err := l.access.checkExposure(resolved.IP); err != nil {
		l.err = usageError{fmt.Errorf("%s %s %w", flag, address, err)}
		return nil
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		l.err = fmt.Errorf("%w; choose another address with %s", err, flag)
		return nil
	}
	l.all = append(l.all, listener)
	if l.tls != nil {
		return tls.NewListener(listener, l.tls)
	}
	return listener
}

func (l *listeners) close() {
	for _, listener := range l.all {
		listener.Close()
	}
}

// drainTimeout is within the 30 seconds that Kubernetes gives.
const drainTimeout = 25 * time.Second

// services run until ctx ends or one of them fails.
type services struct {
	*errgroup.Group
	ctx context.Context
}

func newServices(ctx context.Context) services {
	group, ctx := errgroup.WithContext(ctx)
	return services{group, ctx}
}

type endpoint interface {
	Serve(net.Listener) error
	Shutdown(context.Context) error
}

func (s services) serve(listener net.Listener, e endpoint) {
	s.Go(func() error {
		if err := e.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
}

// drain shuts the endpoints down when the services end. The last one answers probes until the others have drained.
func (s services) drain(last endpoint, others ...endpoint) {
	s.Go(func() error {
		<-s.ctx.Done()
		ctx, cancel := context.WithTimeoutCause(context.WithoutCancel(s.ctx), drainTimeout, errors.New("calls were still running, and were cut off"))
		defer cancel()
		var draining errgroup.Group
		for _, e := range others {
			draining.Go(func() error { return e.Shutdown(ctx) })
		}
		return cmp.Or(draining.Wait(), last.Shutdown(ctx))
	})
}
