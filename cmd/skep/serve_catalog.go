package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/skep-lake/skep/catalog/service"
	"github.com/skep-lake/skep/internal/pgserver"
	"github.com/skep-lake/skep/internal/storage/backend"
)

// databaseOptions say which PostgreSQL holds the catalog.
type databaseOptions struct{ dataDir, databaseURL string }

func (o *databaseOptions) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&o.dataDir, "data-dir", defaultDataDir(), "`DIR` for the private PostgreSQL and the default warehouse")
	flags.StringVar(&o.databaseURL, "database-url", "", "`URL` of a PostgreSQL database to use instead of a private one")
}

func (o *databaseOptions) privateDir() string { return filepath.Join(o.dataDir, "postgres") }

// privateDatabase is the database of the private PostgreSQL that holds the catalog.
const privateDatabase = "postgres"

// catalogOptions say where a server keeps its catalog and files.
type catalogOptions struct {
	databaseOptions
	warehouse                   string
	dataRoots                   []string
	eventRetention, lockTimeout time.Duration
}

func (o *catalogOptions) addFlags(flags *pflag.FlagSet) {
	o.databaseOptions.addFlags(flags)
	flags.StringVar(&o.warehouse, "warehouse", "", "`URI` under which databases go by default (default: warehouse in the data directory)")
	flags.StringSliceVar(&o.dataRoots, "data-root", nil, "a further `URI` under which the server may delete, move and show files; may be repeated")
	flags.DurationVar(&o.eventRetention, "event-retention", service.DefaultEventRetention, "how long the notification log keeps an event")
	flags.DurationVar(&o.lockTimeout, "lock-timeout", service.DefaultLockTimeout, "how long a lock lasts without a heartbeat")
}

// defaultDataDir is "" for a user without a home.
func defaultDataDir() string {
	if dir := os.Getenv("XDG_DATA_HOME"); filepath.IsAbs(dir) {
		return filepath.Join(dir, "skep")
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, ".local", "share", "skep")
}

var errPostgresEnded = errors.New("the private PostgreSQL has ended")

// withCatalog opens the catalog for as long as use runs. Its context ends if the private PostgreSQL does.
func (o *catalogOptions) withCatalog(ctx context.Context, log *slog.Logger, use func(context.Context, *service.Service) error) (err error) {
	config, err := o.config(ctx, log)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if config.DatabaseURL == "" {
		dir := o.privateDir()
		postgres, startErr := pgserver.Start(ctx, pgserver.Config{Dir: dir})
		if startErr != nil {
			return startErr
		}
		defer func() {
			if errors.Is(context.Cause(ctx), errPostgresEnded) {
				err = fmt.Errorf("%w; its log is in %s", errPostgresEnded, dir)
			}
			err = errors.Join(err, postgres.Close())
		}()
		go func() {
			<-postgres.Done()
			cancel(errPostgresEnded)
		}()
		config.DatabaseURL = postgres.URL(privateDatabase)
	}
	catalog, err := service.Open(ctx, config)
	if err != nil {
		return err
	}
	defer catalog.Close()
	return use(ctx, catalog)
}

func (o *catalogOptions) config(ctx context.Context, log *slog.Logger) (config service.Config, err error) {
	if o.dataDir == "" && (o.databaseURL == "" || o.warehouse == "") {
		return config, usageError{errors.New("--data-dir is needed, unless both --database-url and --warehouse are given")}
	}
	if o.eventRetention <= 0 || o.lockTimeout <= 0 {
		return config, usageError{errors.New("--event-retention and --lock-timeout must be positive")}
	}
	config = service.Config{DatabaseURL: o.databaseURL, EventRetention: o.eventRetention, LockTimeout: o.lockTimeout, Logger: log}
	if config.Warehouse, err = backend.Open(ctx, cmp.Or(o.warehouse, filepath.Join(o.dataDir, "warehouse")), nil); err != nil {
		return config, fmt.Errorf("--warehouse: %w", err)
	}
	for _, uri := range o.dataRoots {
		root, err := backend.Open(ctx, uri, nil)
		if err != nil {
			return config, fmt.Errorf("--data-root: %w", err)
		}
		config.Roots = append(config.Roots, root)
	}
	return config, nil
}
