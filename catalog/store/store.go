// Package store keeps the catalog in PostgreSQL. It holds all the SQL and decides nothing.
//
// A read is one round trip, and returns stored bytes that go into a reply undecoded. A change is a [Tx]:
// one round trip to lock and read, and one to write, log and commit. What a Store keeps in memory is
// either immutable or checked by the very query that uses it, so no server is ever stale.
package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/sync/semaphore"

	"github.com/skep-lake/skep/catalog"
)

const (
	defaultPoolSize = 16
	minPoolSize     = 4
	connectTimeout  = 10 * time.Second
	// closeTimeout is how long Close waits for PostgreSQL.
	closeTimeout = 2 * time.Second
)

// Every query here is written for one index. These settings keep PostgreSQL from planning each call
// anew, and from keeping a plan that suited the tables when they were empty.
//
// The last ones free the locks of a server that is lost: after 10 seconds if its transaction falls silent
// (see [Tx]), and in any case once its machine has not answered for 30.
const sessionSettings = `SET search_path = skep; SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off;
	SET jit = off; SET max_parallel_workers_per_gather = 0; SET work_mem = '32MB'; SET lock_timeout = '5min';
	SET default_transaction_isolation = 'read committed';
	SET idle_in_transaction_session_timeout = '10s'; SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5;
	SET tcp_keepalives_count = 4; SET tcp_user_timeout = '30s'`

// Store is safe for concurrent use.
type Store struct {
	pool  *pgxpool.Pool
	links *links
	stop  context.CancelFunc
	// writers may wait for each other's locks, so they get only half the pool. That keeps reads moving,
	// and lets a writer borrow a second connection.
	writers *semaphore.Weighted

	keys        *cache[catalog.TableName, partitionKeys]
	descriptors *cache[hash, string]
	answers     *cache[questionKey, answer]
}

// Open connects to PostgreSQL and brings the schema up to date.
func Open(ctx context.Context, url string) (*Store, error) {
	config, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	if !strings.Contains(url, "pool_max_conns") {
		config.MaxConns = defaultPoolSize
	}
	config.MaxConns = max(config.MaxConns, minPoolSize)
	config.PingTimeout = connectTimeout
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	if config.ConnConfig.RuntimeParams["application_name"] == "" {
		config.ConnConfig.RuntimeParams["application_name"] = "skep"
	}
	if err := migrate(ctx, config.ConnConfig); err != nil {
		return nil, err
	}
	links := watchLinks(config.ConnConfig)
	config.AfterConnect = func(ctx context.Context, conn *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, config.ConnConfig.ConnectTimeout)
		defer cancel()
		if _, err := conn.Exec(ctx, sessionSettings+"; "+announceServer); err != nil {
			return err
		}
		return links.add(ctx, conn)
	}
	pool, err := pgxpool.NewWithConfig(context.WithoutCancel(ctx), config)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
	go links.watch(ctx, pool.Reset) // the idle connections took the same path
	return &Store{
		pool:        pool,
		links:       links,
		stop:        stop,
		writers:     semaphore.NewWeighted(int64(config.MaxConns / 2)),
		keys:        newCache[catalog.TableName, partitionKeys](4 << 20),
		descriptors: newCache[hash, string](8 << 20),
		answers:     newCache[questionKey, answer](20 << 20),
	}, nil
}

// Close closes the connections. Calls that are still waiting for PostgreSQL after a moment fail.
func (s *Store) Close() {
	defer s.stop()
	closed := make(chan struct{})
	go func() {
		s.pool.Close()
		close(closed)
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
		s.links.cutAll()
	}
}

// PoolStats describes the connections to PostgreSQL.
type PoolStats struct {
	InUse, Idle, Max int32
	// Waited is the total time that calls have spent waiting for a connection.
	Waited time.Duration
}

// PoolStats returns the state of the pool.
func (s *Store) PoolStats() PoolStats {
	stat := s.pool.Stat()
	return PoolStats{InUse: stat.AcquiredConns(), Idle: stat.IdleConns(), Max: stat.MaxConns(), Waited: stat.EmptyAcquireWaitTime()}
}

// read runs a function that may be repeated. If PostgreSQL has restarted, it is.
func (s *Store) read(ctx context.Context, do func(*pgx.Conn) error) error {
	for attempt := 0; ; attempt++ {
		conn, err := s.pool.Acquire(ctx)
		if err != nil {
			return translate(err)
		}
		broken := false
		func() {
			defer conn.Release()
			err = do(conn.Conn())
			broken = err != nil && conn.Conn().IsClosed() && ctx.Err() == nil
		}()
		if !broken || attempt > 0 {
			return translate(err)
		}
		s.pool.Reset()
	}
}

// readRow scans one row. If there is none it returns what missing does.
func (s *Store) readRow(ctx context.Context, missing func() error, sql string, args []any, into ...any) error {
	err := s.read(ctx, func(conn *pgx.Conn) error { return conn.QueryRow(ctx, sql, args...).Scan(into...) })
	if errors.Is(err, pgx.ErrNoRows) && missing != nil {
		return missing()
	}
	return err
}

// readAll returns all the rows of a query.
func readAll[T any](ctx context.Context, s *Store, row pgx.RowToFunc[T], sql string, args ...any) (all []T, err error) {
	err = s.read(ctx, func(conn *pgx.Conn) error {
		rows, _ := conn.Query(ctx, sql, args...) // the error comes with the rows
		all, err = pgx.CollectRows(rows, row)
		return err
	})
	return all, err
}

// eachRow visits rows as PostgreSQL sent them. The values last until visit returns.
func eachRow(ctx context.Context, conn *pgx.Conn, sql string, args []any, visit func(values [][]byte) error) error {
	defer talk(conn).Unlock()
	rows, _ := conn.Query(ctx, sql, args...) // the error comes with the rows
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows.RawValues()); err != nil {
			return err
		}
	}
	return rows.Err()
}

// translate turns PostgreSQL's refusals of what a client sent into the catalog's.
func translate(err error) error {
	pg, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return err
	}
	switch pg.Code {
	case "23505":
		return catalog.Errorf(catalog.ErrAlreadyExists, "%s", pg.Detail)
	case "22021", "22P05":
		return catalog.Errorf(catalog.ErrMeta, "text that holds a NUL byte or is not UTF-8 cannot be stored")
	default:
		return err
	}
}
