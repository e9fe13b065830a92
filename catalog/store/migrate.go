package store

import (
	"context"
	"database/sql"
	"fmt"
	"io/fs"
	"sync"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/skep-lake/skep/migrations"
)

// migrationLock is the first key of the advisory locks on the schema as a whole: "skep" in ASCII.
const migrationLock = 0x736b6570

// schemaVersion is the number of this build's last migration.
var schemaVersion = sync.OnceValue(func() int64 {
	names, _ := fs.Glob(migrations.Files, "*.sql")
	version, _ := goose.NumericComponent(names[len(names)-1]) // goose refuses a bad name when it migrates
	return version
})

func migrate(ctx context.Context, config *pgx.ConnConfig) error {
	return migrating(ctx, config, func(provider *goose.Provider, _ int64) error {
		if _, err := provider.Up(ctx); err != nil {
			return fmt.Errorf("upgrade the catalog's schema: %w", err)
		}
		return nil
	})
}

// migrating keeps others from changing the schema while do runs. It refuses one that is too new.
func migrating(ctx context.Context, config *pgx.ConnConfig, do func(provider *goose.Provider, current int64) error) error {
	db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, "SET search_path = skep")
		return err
	}))
	defer db.Close()
	// The lock lasts as long as this transaction. goose's own is polled for, and would not cover the schema.
	lock, err := db.BeginTx(ctx, nil)
	if err != nil {
		return fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	defer lock.Rollback() //nolint:errcheck // closing the connection releases the lock too
	if _, err := lock.ExecContext(ctx, "SELECT pg_advisory_xact_lock($1, 0)", migrationLock); err != nil {
		return err
	}
	provider, current, err := prepareSchema(ctx, db)
	if err != nil {
		return fmt.Errorf("prepare the catalog's schema: %w", err)
	}
	return do(provider, current)
}

func prepareSchema(ctx context.Context, db *sql.DB) (provider *goose.Provider, current int64, err error) {
	var version int
	var encoding string
	var exists bool
	if err := db.QueryRowContext(ctx, `SELECT current_setting('server_version_num')::int / 10000,
		current_setting('server_encoding'), to_regnamespace('skep') IS NOT NULL`).Scan(&version, &encoding, &exists); err != nil {
		return nil, 0, err
	}
	if version < 14 || encoding != "UTF8" {
		return nil, 0, fmt.Errorf("it needs PostgreSQL 14 or later and a UTF8 database, not %d and %s", version, encoding)
	}
	// IF NOT EXISTS would still need the right to create one.
	if !exists {
		if _, err := db.ExecContext(ctx, "CREATE SCHEMA skep"); err != nil {
			return nil, 0, err
		}
	}
	provider, err = goose.NewProvider(goose.DialectPostgres, db, migrations.Files, goose.WithDisableGlobalRegistry(true))
	if err != nil {
		return nil, 0, err
	}
	if current, err = provider.GetDBVersion(ctx); err != nil {
		return nil, 0, err
	}
	return provider, current, checkSchemaVersion(current)
}

func checkSchemaVersion(current int64) error {
	if current > schemaVersion() {
		return fmt.Errorf("the database has schema version %d, and this skep knows only %d: run a newer skep", current, schemaVersion())
	}
	return nil
}

// Ready returns nil if PostgreSQL answers, can be written to, and has no schema newer than this build.
func (s *Store) Ready(ctx context.Context) error {
	var current int64
	var standby bool
	err := s.readRow(ctx, nil, `SELECT max(version_id), current_setting('transaction_read_only')::boolean FROM goose_db_version`, nil, &current, &standby)
	if err != nil {
		return err
	}
	if standby {
		return fmt.Errorf("PostgreSQL is read-only")
	}
	return checkSchemaVersion(current)
}

// InstanceID returns the UUID that the catalog got when it was made.
func (s *Store) InstanceID(ctx context.Context) (id string, err error) {
	err = s.readRow(ctx, nil, `SELECT id::text FROM instance`, nil, &id)
	return id, err
}
