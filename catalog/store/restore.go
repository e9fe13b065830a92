package store

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/klauspost/compress/gzip"
	"github.com/pressly/goose/v3"
)

// announceServer is run on each connection of a server. A restore needs the same lock to itself, so it
// never changes the catalog under what a server remembers.
var announceServer = fmt.Sprintf(`SELECT pg_advisory_lock_shared(%d, 1)`, migrationLock)

// Restore loads a backup, wholly or not at all, and brings it up to this build's schema. It refuses a
// database that a server is connected to, or whose catalog has ever been changed.
func Restore(ctx context.Context, url string, backup *BackupReader) (summary Summary, err error) {
	conn, err := connectForCopy(ctx, url)
	if err != nil {
		return summary, err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	var alone bool
	if err := conn.QueryRow(ctx, `SELECT pg_try_advisory_lock($1, 1)`, migrationLock).Scan(&alone); err != nil {
		return summary, err
	} else if !alone {
		return summary, errors.New("a skep server or another restore is using the database: stop it first")
	}
	// PostgreSQL notices the end of a connection only a little later, which could refuse a second attempt.
	defer conn.Exec(ctx, `SELECT pg_advisory_unlock_all()`) //nolint:errcheck // closing releases it too
	err = migrating(ctx, conn.Config(), func(provider *goose.Provider, current int64) error {
		if err := checkUnused(ctx, conn, current, backup.version); err != nil {
			return err
		}
		if _, err := provider.UpTo(ctx, backup.version); err != nil {
			return err
		}
		err := pgx.BeginFunc(ctx, conn, func(pgx.Tx) (err error) {
			summary, err = backup.load(ctx, conn)
			return err
		})
		if err == nil {
			_, err = provider.Up(ctx)
		}
		return err
	})
	return summary, err
}

// checkUnused admits what a server's first start or a failed restore leaves. Roles, grants and locks
// make no events.
func checkUnused(ctx context.Context, conn *pgx.Conn, current, wanted int64) error {
	if current == 0 {
		return nil
	}
	if current != wanted {
		return fmt.Errorf("the database already has a catalog, of schema version %d where the backup's is %d: restore into a new database or data directory", current, wanted)
	}
	var used bool
	err := conn.QueryRow(ctx, `SELECT EXISTS (SELECT FROM instance WHERE last_event > 0) OR EXISTS (SELECT FROM tables)
		OR (SELECT count(*) FROM databases) > 1 OR (SELECT count(*) FROM roles) > 2 OR (SELECT count(*) FROM grants) > 1
		OR EXISTS (SELECT FROM role_members) OR EXISTS (SELECT FROM locks)`).Scan(&used)
	if used {
		return errors.New("the database already has a catalog that holds data: restore into a new database or data directory")
	}
	return err
}

// BackupReader reads what [Backup] wrote.
type BackupReader struct {
	version int64
	text    *bufio.Reader
}

// NewBackupReader refuses what is not a backup, or is one that this build is too old for.
func NewBackupReader(r io.Reader) (*BackupReader, error) {
	unzipped, err := gzip.NewReader(r)
	if err != nil {
		return nil, fmt.Errorf("it is not a skep backup: %w", err)
	}
	b := &BackupReader{text: bufio.NewReaderSize(unzipped, 64<<10)}
	line, err := b.text.ReadSlice('\n')
	if _, scanErr := fmt.Sscanf(string(line), backupHeader, &b.version); scanErr != nil || b.version <= 0 {
		return nil, errors.Join(errors.New("it is not a skep backup"), err)
	}
	if b.version > schemaVersion() {
		return nil, fmt.Errorf("the backup has schema version %d, and this skep knows only %d: run a newer skep", b.version, schemaVersion())
	}
	return b, nil
}

// The header of a table is parsed, never run.
var tableHeaderPattern = regexp.MustCompile(`^COPY (\w+) \((\w+(?:, \w+)*)\) FROM stdin;\n$`)

func (b *BackupReader) load(ctx context.Context, conn *pgx.Conn) (summary Summary, err error) {
	tables, err := listSQLTables(ctx, conn)
	if err != nil {
		return summary, err
	}
	if _, err := conn.Exec(ctx, `TRUNCATE `+sqlNames(tables)); err != nil { // the migrations add a few rows
		return summary, err
	}
	loaded := map[string]bool{unsavedTable: true}
	for {
		line, err := b.text.ReadSlice('\n')
		if len(line) == 0 && errors.Is(err, io.EOF) { // gzip has checked the length and the checksum
			return summary, finishLoad(ctx, conn, tables, loaded)
		} else if err != nil {
			return summary, damaged(err)
		}
		match := tableHeaderPattern.FindStringSubmatch(string(line))
		if match == nil {
			return summary, damaged(fmt.Errorf("unexpected line %.40q", line))
		}
		table, rows := sqlTable{Name: match[1], Columns: strings.Split(match[2], ", ")}, &rowsReader{text: b.text}
		tag, err := conn.PgConn().CopyFrom(ctx, rows, table.copyStatement("FROM STDIN"))
		if err != nil {
			return summary, fmt.Errorf("load %s: %w", table.Name, err)
		}
		loaded[table.Name] = true
		summary.count(table.Name, tag.RowsAffected())
	}
}

func damaged(cause error) error { return fmt.Errorf("the backup is damaged or cut short: %w", cause) }

// finishLoad moves each sequence to the clock's microseconds, past the ids that were given out after the
// backup. Otherwise a client could take somebody else's new lock for the one it held before.
func finishLoad(ctx context.Context, conn *pgx.Conn, tables []sqlTable, loaded map[string]bool) error {
	for _, t := range tables {
		if !loaded[t.Name] {
			return damaged(fmt.Errorf("it lacks the table %s", t.Name))
		}
		for _, column := range t.Identities {
			_, err := conn.Exec(ctx, `SELECT setval(pg_get_serial_sequence($1, $2),
				greatest(max(`+quoted(column)+`), (extract(epoch FROM now()) * 1e6)::bigint)) FROM `+quoted(t.Name), quoted(t.Name), column)
			if err != nil {
				return err
			}
		}
	}
	_, err := conn.Exec(ctx, `ANALYZE `+sqlNames(tables))
	return err
}

// rowsReader ends with the rows of one table.
type rowsReader struct {
	text    *bufio.Reader
	rest    []byte
	midLine bool
	ended   bool
}

func (r *rowsReader) Read(p []byte) (n int, err error) {
	for n < len(p) && !r.ended {
		if len(r.rest) == 0 {
			piece, err := r.text.ReadSlice('\n')
			if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
				return 0, damaged(err)
			}
			if r.ended = !r.midLine && string(piece) == tableEnd; r.ended {
				break
			}
			r.rest, r.midLine = piece, err != nil
		}
		copied := copy(p[n:], r.rest)
		r.rest, n = r.rest[copied:], n+copied
	}
	if r.ended {
		return n, io.EOF
	}
	return n, nil
}
