package store

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/internal/pgserver/pgtest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, url string) *Store {
	t.Helper()
	s, err := Open(t.Context(), url)
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

func TestServersStartTogetherAndRefuseANewerSchema(t *testing.T) {
	url := pgtest.URL(t)
	var group errgroup.Group
	for range 4 {
		group.Go(func() error {
			s, err := Open(t.Context(), url)
			if err == nil {
				s.Close()
			}
			return err
		})
	}
	check(t, group.Wait())
	s := open(t, url)
	check(t, s.Ready(t.Context()))
	_, err := s.pool.Exec(t.Context(), `INSERT INTO goose_db_version (version_id, is_applied) VALUES (99999, true)`)
	check(t, err)
	_, err = Open(t.Context(), url)
	for _, err := range []error{err, s.Ready(t.Context())} {
		if err == nil || !strings.Contains(err.Error(), "run a newer skep") {
			t.Errorf("got %v", err)
		}
	}
}

func TestCallsOutliveTheLossOfTheirConnections(t *testing.T) {
	url := pgtest.URL(t)
	s, admin := open(t, url), open(t, url)
	disconnect := func() {
		check(t, s.Ready(t.Context()))
		_, err := admin.pool.Exec(t.Context(), `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
			WHERE datname = current_database() AND application_name = 'skep' AND pid <> pg_backend_pid()`)
		check(t, err)
	}
	disconnect()
	check(t, s.Update(t.Context(), func(tx *Tx) error {
		if _, err := tx.MadeDirectories(); err != nil {
			return err
		}
		tx.InsertDatabase(&catalog.Database{Name: "d"}, "")
		return nil
	}))
	disconnect()
	_, err := s.Database(t.Context(), "d")
	check(t, err)
}

// load makes a table of 100 days by 24 hours.
func load(t *testing.T, s *Store) *Table {
	normal, err := (&catalog.Table{
		Database: "d", Name: "t", Storage: &catalog.StorageDescriptor{},
		PartitionKeys: []catalog.Column{{Name: "day", Type: "string"}, {Name: "hour", Type: "int"}},
	}).Normalized(time.Now())
	check(t, err)
	table := &Table{Table: normal}
	var packer Packer
	var partitions []*Partition
	for i := range 2400 {
		p := &catalog.Partition{Values: []string{fmt.Sprintf("%02d", i/24), fmt.Sprint(i % 24)}, Storage: &catalog.StorageDescriptor{NumBuckets: int32(i % 2)}}
		partitions = append(partitions, packer.Pack(catalog.PartitionName(table.PartitionKeys, p.Values), p))
	}
	check(t, s.Update(t.Context(), func(tx *Tx) error {
		tx.InsertDatabase(&catalog.Database{Name: "d"}, "")
		tx.InsertTable(table)
		if err := tx.Flush(); err != nil {
			return err
		}
		tx.InsertPartitions(table, partitions)
		return nil
	}))
	return table
}

// The plans are made while the table is empty and known to be, which is when PostgreSQL cares least.
func TestSelectionsFetchOnlyWhatTheyReturn(t *testing.T) {
	s, ctx := open(t, pgtest.URL(t)), t.Context()
	conn, err := s.pool.Acquire(ctx)
	check(t, err)
	defer conn.Release()
	_, err = conn.Exec(ctx, `ALTER TABLE partitions SET (autovacuum_enabled = off); ANALYZE partitions`)
	check(t, err)
	cases := []struct {
		selection Selection
		want      int64
	}{
		{Named([]string{"day=05/hour=1", "day=90/hour=2"}), 2}, {WithValues([]string{"05", "1"}), 1},
		{Matching([]string{"05"}), 24}, {Matching([]string{"", "7"}), 100},
		{Filtered(`day = "05"`), 24}, {Filtered(`hour = 3`), 100}, {Filtered(`day >= "10" and day < "12" and hour = 3`), 2},
		{Filtered(`day = "05" and hour > 21`), 2}, {Filtered(`(day) in ("05", "50") and hour = 1`), 2}, {Filtered(`day < "01" or day > "98"`), 48},
		{Filtered(`day like "9.*"`), 240},
	}
	run := func(selection Selection) (rows, fetched int64) {
		var q query
		q.add("SELECT body")
		keys := []catalog.Column{{Name: "day", Type: "string"}, {Name: "hour", Type: "int"}}
		check(t, selection.from(&q, "(SELECT id FROM tables WHERE database = 'd' AND name = 't')", keys))
		const count = `SELECT idx_tup_fetch + seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'partitions'`
		check(t, pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
			var before int64
			check(t, tx.QueryRow(ctx, count).Scan(&before))
			tag, err := tx.Exec(ctx, q.sql.String(), q.args...)
			check(t, err)
			err = tx.QueryRow(ctx, count).Scan(&fetched)
			rows, fetched = tag.RowsAffected(), fetched-before
			return err
		}))
		return rows, fetched
	}
	for _, c := range cases {
		run(c.selection)
	}
	load(t, s)
	for _, c := range cases {
		if rows, fetched := run(c.selection); rows != c.want || fetched > rows {
			t.Errorf("%q: fetched %d to return %d, want %d", c.selection.words, fetched, rows, c.want)
		}
	}
}

func TestDescriptorsAreStoredOnceAndGoWithTheirLastUse(t *testing.T) {
	s := open(t, pgtest.URL(t))
	table := load(t, s)
	step := func(want string, change func(*Tx) error) {
		t.Helper()
		check(t, s.Update(t.Context(), change))
		var uses string
		check(t, s.pool.QueryRow(t.Context(), `SELECT coalesce(string_agg(uses::text, ' ' ORDER BY uses), '') FROM descriptors`).Scan(&uses))
		if uses != want {
			t.Errorf("descriptors have %q uses, want %q", uses, want)
		}
	}
	drop := func(filter string) func(*Tx) error {
		return func(tx *Tx) error {
			found, err := tx.Partitions(table, Filtered(filter))
			tx.DeletePartitions(table, found)
			return err
		}
	}
	step("1100 1200", drop("hour = 0"))
	table.Storage.Columns = []catalog.Column{{Name: "added", Type: "int"}}
	step("1100 1200", func(tx *Tx) error { return tx.SetPartitionColumns(table) })
	step("100", drop("hour != 1"))
	step("", func(tx *Tx) error {
		tx.DeleteTable(table)
		return nil
	})
}

// Just after a load PostgreSQL takes a table for small, and would as soon sort all its names for each run.
func TestAllNamesAreReadOnceWithoutStatistics(t *testing.T) {
	s, ctx := open(t, pgtest.URL(t)), t.Context()
	_, err := s.pool.Exec(ctx, `ALTER TABLE partitions SET (autovacuum_enabled = off)`)
	check(t, err)
	table := load(t, s)
	const total = 20_000
	_, err = s.pool.Exec(ctx, `INSERT INTO partitions (table_id, descriptor, relocated, name, location, body)
		SELECT $1, gen_random_uuid(), false, 'more=' || n, '', '' FROM generate_series(2401, $2::int) n`, table.ID, total)
	check(t, err)
	check(t, pgx.BeginFunc(ctx, s.pool, func(tx pgx.Tx) error {
		const count = `SELECT pg_stat_get_xact_tuples_returned('partitions_pkey'::regclass)`
		var before, after int64
		check(t, tx.QueryRow(ctx, count).Scan(&before))
		_, err := tx.Exec(ctx, allPartitionNames, "d", "t")
		check(t, err)
		if err = tx.QueryRow(ctx, count).Scan(&after); after-before != total {
			t.Errorf("read %d entries of the index for %d names", after-before, total)
		}
		return err
	}))
}
