package store

import (
	"context"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/filter"
	"github.com/skep-lake/skep/internal/lists"
	"github.com/skep-lake/skep/internal/wire"
)

// The pages here start after a key, so a deep one costs what the first does.

// DatabasePage returns up to limit databases whose names come after one.
func (s *Store) DatabasePage(ctx context.Context, after string, limit int) ([]*catalog.Database, error) {
	return Collect(readList(ctx, s, (*List[*catalog.Database]).addEncoded, `SELECT body FROM databases WHERE name > $1 ORDER BY name LIMIT $2`, after, limit))
}

// TableEntry is a table with what a listing shows beside it.
type TableEntry struct {
	*catalog.Table
	Partitions int64
	// Changed is the time of the latest indexed change, or nil.
	Changed *time.Time
}

const selectEntries = `SELECT body, (SELECT coalesce(sum(uses), 0)::bigint FROM descriptors WHERE table_id = t.id),
	(SELECT changed FROM indexed_tables i WHERE i.database = t.database AND i.name = t.name) FROM `

func scanEntry(row pgx.CollectableRow) (e TableEntry, err error) {
	var body []byte
	if err = row.Scan(&body, &e.Partitions, &e.Changed); err == nil {
		e.Table, err = wire.Encoded[catalog.Table](body).Decode()
	}
	return e, err
}

// TablePage returns up to limit tables of a database whose names come after one.
func (s *Store) TablePage(ctx context.Context, database, after string, limit int) ([]TableEntry, error) {
	return readAll(ctx, s, scanEntry, selectEntries+`tables t WHERE database = $1 AND name > $2 ORDER BY name LIMIT $3`, database, after, limit)
}

// TableEntries returns those of the named tables that exist, in the order given.
func (s *Store) TableEntries(ctx context.Context, names ...catalog.TableName) ([]TableEntry, error) {
	return readAll(ctx, s, scanEntry, selectEntries+`unnest($1::text[], $2::text[]) n (db, tbl),
		LATERAL (SELECT * FROM tables WHERE database = n.db AND name = n.tbl OFFSET 0) t`,
		lists.Map(names, func(n catalog.TableName) string { return n.Database }), lists.Map(names, func(n catalog.TableName) string { return n.Table }))
}

// HasTables reports whether any database has a table.
func (s *Store) HasTables(ctx context.Context) (has bool, err error) {
	err = s.readRow(ctx, nil, `SELECT EXISTS (SELECT FROM tables WHERE id > 0)`, nil, &has)
	return has, err
}

// PartitionPage returns up to limit partitions that match a filter and whose names come after one.
func (s *Store) PartitionPage(ctx context.Context, table catalog.TableName, filterText, after string, limit int) ([]*catalog.Partition, error) {
	// Where matches are dense, a short walk in order of name fills the page. A key's index would have
	// to find and sort them all, which is the better way only where they are few.
	const walkedPerMatch = 10
	page, err := Collect(s.Partitions(ctx, table, walked(filterText, after, walkedPerMatch*limit), limit))
	if err != nil || len(page) == limit {
		return page, err
	}
	matches := Filtered(filterText)
	return Collect(s.Partitions(ctx, table, Selection{needsKeys: true, write: func(q *query, table string, keys []catalog.Column) error {
		q.add(" FROM (SELECT p.*")
		err := matches.from(q, table, keys)
		q.add(") p WHERE name > ", q.arg(after))
		return err
	}}, limit))
}

// walked picks the matches among the next few partitions that could match.
func walked(filterText, after string, few int) Selection {
	return Selection{needsKeys: true, write: func(q *query, table string, keys []catalog.Column) error {
		expr, err := filter.Parse(filterText)
		start := after
		if err == nil && expr != nil {
			err = expr.Bind(keys)
			start = max(start, namePrefix(expr, keys))
		}
		if err != nil {
			return err
		}
		q.add(" FROM (SELECT * FROM partitions WHERE table_id = ", table, " AND name >= ", q.arg(start), " AND name <> ", q.arg(after),
			" ORDER BY name", q.limit(few), ") p")
		if expr != nil {
			q.add(" WHERE ")
			q.condition(expr)
		}
		return nil
	}}
}

// namePrefix returns how the names of all matches start: with the leading text keys that the filter fixes.
func namePrefix(expr *filter.Expr, keys []catalog.Column) string {
	var values []string
	for i, key := range keys {
		at := slices.IndexFunc(expr.Conjuncts(), func(e *filter.Expr) bool { return e.Op == filter.Equal && e.Index == i })
		if at < 0 || key.Type != "string" {
			break
		}
		values = append(values, expr.Conjuncts()[at].Value)
	}
	return catalog.PartitionName(keys[:len(values)], values)
}

// ChangeSummary says what a change was to, without its objects.
type ChangeSummary struct {
	// LastID is the id of the last of its Count events.
	LastID int64
	Count  int
	Time   time.Time
	Type   string
	catalog.TableName
}

// RecentChanges returns up to limit changes before an event, newest first.
func (s *Store) RecentChanges(ctx context.Context, before int64, limit int) ([]ChangeSummary, error) {
	return readAll(ctx, s, pgx.RowToStructByPos[ChangeSummary],
		`SELECT last_id, count, time, type, database, table_name FROM events WHERE last_id < $1 ORDER BY last_id DESC LIMIT $2`, before, limit)
}
