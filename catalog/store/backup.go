package store

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/gzip"

	"github.com/skep-lake/skep/internal/lists"
)

// A backup is gzipped text. It holds the rows of one snapshot in the text form of COPY, which every
// version of PostgreSQL reads; the migrations make the tables.
//
//	-- skep backup, schema version 7
//	COPY databases (name, location, ...) FROM stdin;
//	one line for each row
//	\.
//	COPY ...
const (
	backupHeader = "-- skep backup, schema version %d\n"
	tableHeader  = "COPY %s (%s) FROM stdin;\n"
	tableEnd     = "\\.\n"
)

// unsavedTable holds deletions and moves that were under way, which are long past when a backup is restored.
const unsavedTable = "directory_work"

// These settings make the text the same on every server, and lift the limits that suit short queries.
const copySettings = `SET search_path = skep; SET client_encoding = 'UTF8'; SET DateStyle = 'ISO'; SET TimeZone = 'UTC';
	SET bytea_output = 'hex'; SET statement_timeout = 0; SET idle_in_transaction_session_timeout = 0`

// Summary counts what a backup holds.
type Summary struct{ Databases, Tables, Partitions int64 }

func (s *Summary) count(table string, rows int64) {
	switch table {
	case "databases":
		s.Databases = rows
	case "tables":
		s.Tables = rows
	case "partitions":
		s.Partitions = rows
	}
}

// Backup writes the catalog as it is at one moment. It changes nothing, holds up no call, and takes any
// version of the schema. After an error, what it wrote cannot be restored.
func Backup(ctx context.Context, url string, w io.Writer) (summary Summary, err error) {
	conn, err := connectForCopy(ctx, url)
	if err != nil {
		return summary, err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	version, tables, err := beginSnapshot(ctx, conn)
	if err != nil {
		return summary, err
	}
	out, _ := gzip.NewWriterLevel(w, gzip.BestSpeed) // the level is valid
	fmt.Fprintf(out, backupHeader, version)          // a failed write also fails all later ones
	for _, t := range tables {
		if t.Name == unsavedTable {
			continue
		}
		fmt.Fprintf(out, tableHeader, t.Name, strings.Join(t.Columns, ", "))
		tag, err := conn.PgConn().CopyTo(ctx, out, t.copyStatement("TO STDOUT"))
		if err != nil {
			return summary, fmt.Errorf("copy %s: %w", t.Name, err)
		}
		summary.count(t.Name, tag.RowsAffected())
		fmt.Fprint(out, tableEnd)
	}
	return summary, out.Close()
}

func connectForCopy(ctx context.Context, url string) (*pgx.Conn, error) {
	config, err := parseURL(url) // it knows the pool's parameters, which a server's URL may have
	if err != nil {
		return nil, err
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = connectTimeout
	}
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return nil, fmt.Errorf("connect to PostgreSQL: %w", err)
	}
	if _, err := conn.Exec(ctx, copySettings); err != nil {
		return nil, errors.Join(err, conn.Close(ctx))
	}
	return conn, nil
}

// beginSnapshot keeps migrations out until it has locked the tables against them. One that rewrote a
// table in between would make it look empty.
func beginSnapshot(ctx context.Context, conn *pgx.Conn) (version int64, tables []sqlTable, err error) {
	if _, err := conn.Exec(ctx, `SELECT pg_advisory_lock_shared($1, 0)`, migrationLock); err != nil {
		return 0, nil, err
	}
	if _, err := conn.Exec(ctx, `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`); err != nil {
		return 0, nil, err
	}
	if tables, err = listSQLTables(ctx, conn); err != nil {
		return 0, nil, err
	} else if len(tables) == 0 {
		return 0, nil, errors.New("the database holds no skep catalog")
	}
	if _, err := conn.Exec(ctx, `LOCK TABLE `+sqlNames(tables)+` IN ACCESS SHARE MODE`); err != nil {
		return 0, nil, err
	}
	err = conn.QueryRow(ctx, `SELECT max(version_id), pg_advisory_unlock_shared($1, 0) FROM goose_db_version`, migrationLock).Scan(&version, nil)
	return version, tables, err
}

type sqlTable struct {
	Name    string
	Columns []string
	// Identities are the columns that a sequence numbers.
	Identities []string
}

// listSQLTables returns the catalog's tables, each after those that its foreign keys point to.
func listSQLTables(ctx context.Context, conn *pgx.Conn) ([]sqlTable, error) {
	rows, _ := conn.Query(ctx, `WITH RECURSIVE chain (id, depth) AS (
			SELECT c.oid, 0 FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
			WHERE nspname = 'skep' AND relkind = 'r' AND relname <> 'goose_db_version'
			UNION SELECT conrelid, depth + 1 FROM chain JOIN pg_constraint ON confrelid = id AND conrelid <> id WHERE depth < 100)
		SELECT relname::text,
			ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = id AND attnum > 0 AND NOT attisdropped AND attgenerated = '' ORDER BY attnum),
			ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = id AND attidentity <> '' AND NOT attisdropped)
		FROM chain JOIN pg_class ON oid = id AND relnamespace = to_regnamespace('skep')
		GROUP BY id, relname ORDER BY max(depth), relname`) // the error comes with the rows
	return pgx.CollectRows(rows, pgx.RowToStructByPos[sqlTable])
}

func quoted(name string) string { return pgx.Identifier{name}.Sanitize() }

func sqlNames(tables []sqlTable) string {
	return strings.Join(lists.Map(tables, func(t sqlTable) string { return quoted(t.Name) }), ", ")
}

func (t sqlTable) copyStatement(direction string) string {
	return fmt.Sprintf("COPY %s (%s) %s", quoted(t.Name), strings.Join(lists.Map(t.Columns, quoted), ", "), direction)
}
