package store

import (
	"context"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/filter"
	"github.com/skep-lake/skep/internal/wire"
)

// Table is a table with what only the server knows of it.
type Table struct {
	*catalog.Table
	// ID stays the same through a rename. A table that is being inserted has none yet.
	ID int64
	// External is set if the table's files must never be deleted.
	External bool
	// Encoded is the table as it was read or last written.
	Encoded wire.Encoded[catalog.Table]
}

// Table returns a table, or catalog.ErrNotFound.
func (s *Store) Table(ctx context.Context, name catalog.TableName) (wire.Encoded[catalog.Table], error) {
	return readEncoded[catalog.Table](ctx, s, func() error { return catalog.NoSuchTable(name) },
		`SELECT body FROM tables WHERE database = $1 AND name = $2`, name.Database, name.Table)
}

// Tables returns those of the named tables that exist and match a pattern, in the order given.
func (s *Store) Tables(ctx context.Context, database string, names []string, pattern string) (*List[*catalog.Table], error) {
	// OFFSET 0 keeps this one index probe a name, whatever the statistics say.
	return readList(ctx, s, (*List[*catalog.Table]).addEncoded, `SELECT t.body FROM unnest($2::text[]) n,
		LATERAL (SELECT body FROM tables WHERE database = $1 AND name = n OFFSET 0) t WHERE n LIKE ANY ($3)`, database, names, likePatterns(pattern))
}

// TablesMatching returns the tables whose names match a pattern.
func (s *Store) TablesMatching(ctx context.Context, database, pattern string) (*List[*catalog.Table], error) {
	return readList(ctx, s, (*List[*catalog.Table]).addEncoded,
		`SELECT body FROM tables WHERE database = $1 AND name LIKE ANY ($2) ORDER BY name`, database, likePatterns(pattern))
}

// TableNames lists the tables whose names match a pattern and, unless it is "", that have a type.
func (s *Store) TableNames(ctx context.Context, database, pattern, typ string) (*List[string], error) {
	if !matchesAll(pattern) || typ != "" {
		return readList(ctx, s, (*List[string]).addNames, `SELECT string_agg(name, E'\n' ORDER BY name)
			FROM tables WHERE database = $1 AND name LIKE ANY ($2) AND $3 IN ('', type)`, database, likePatterns(pattern), typ)
	}
	return remembered(ctx, s, question{Owner: catalog.TableName{Database: database}, Asks: "tables", Picks: "all"}, func() (*List[string], error) {
		return readList(ctx, s, (*List[string]).addNames,
			`SELECT string_agg(name, E'\n') FROM (SELECT name FROM tables WHERE database = $1 ORDER BY name) t`, database)
	})
}

// TableSummaries describes the tables that match both patterns and, if any are given, one of the types.
func (s *Store) TableSummaries(ctx context.Context, databases, tables string, types []string) (*List[catalog.TableSummary], error) {
	add := func(l *List[catalog.TableSummary], v [][]byte) error {
		summary := catalog.TableSummary{Database: string(v[0]), Name: string(v[1]), Type: string(v[2]), Owner: string(v[3]), Catalog: catalog.DefaultCatalog}
		if v[4] != nil {
			summary.Comment = new(string(v[4]))
		}
		start := l.begin(0)
		l.records = wire.Append(l.records, &summary)
		return l.end(start, 1)
	}
	return readList(ctx, s, add, `SELECT d.name, t.* FROM (SELECT name FROM databases WHERE name LIKE ANY ($1) ORDER BY name) d,
		LATERAL (SELECT name, type, owner, parameters ->> 'comment' FROM tables
			WHERE database = d.name AND name LIKE ANY ($2) AND (coalesce(cardinality($3::text[]), 0) = 0 OR type = ANY ($3))
			ORDER BY name) t`, likePatterns(databases), likePatterns(tables), types)
}

// The keys of a table filter.
const (
	ownerField      = "hive_filter_field_owner__"
	lastAccessField = "hive_filter_field_last_access__"
	parameterField  = "hive_filter_field_params__"
)

// FilterTableNames lists up to limit tables that match a filter. A negative limit is none.
func (s *Store) FilterTableNames(ctx context.Context, database, text string, limit int) (*List[string], error) {
	expr, err := filter.Parse(text)
	if err != nil {
		return nil, err
	}
	var q query
	q.add("SELECT name FROM tables WHERE database = ", q.arg(database))
	if expr != nil {
		q.add(" AND ")
		if err := q.tableFilter(expr); err != nil {
			return nil, err
		}
	}
	q.add(" ORDER BY name", q.limit(limit))
	args, err := q.arguments()
	if err != nil {
		return nil, err
	}
	return readList(ctx, s, (*List[string]).addNames, q.sql.String(), args...)
}

func (q *query) tableFilter(e *filter.Expr) error {
	if e.Terms != nil {
		q.add("(")
		for i, term := range e.Terms {
			if i > 0 {
				q.add(operators[e.Op])
			}
			if err := q.tableFilter(term); err != nil {
				return err
			}
		}
		q.add(")")
		return nil
	}
	value := e.Value
	if e.Op == filter.Like {
		value = filterPattern.Replace(value)
	}
	switch parameter, isParameter := strings.CutPrefix(e.Key, parameterField); {
	case isParameter && slices.Contains([]filter.Op{filter.Equal, filter.NotEqual, filter.Like}, e.Op):
		q.add("parameters ->> ", q.arg(parameter), "::text", operators[e.Op], q.arg(value))
	case e.Key == ownerField:
		q.add("nullif(owner, '')", operators[e.Op], q.arg(value))
	case e.Key == lastAccessField && e.Op != filter.Like:
		seconds, err := strconv.ParseInt(value, 10, 64)
		if err != nil {
			return catalog.Errorf(catalog.ErrMeta, "%s is a number, not %q", lastAccessField, value)
		}
		q.add("last_access", operators[e.Op], q.arg(seconds), "::bigint")
	default:
		return catalog.Errorf(catalog.ErrMeta, "Invalid key name or operator in filter: %s; a table filter compares %s, %s or, with =, <> and like, %sNAME",
			e.Key, ownerField, lastAccessField, parameterField)
	}
	return nil
}

func scanTable(row pgx.CollectableRow) (*Table, error) {
	var t Table
	var body []byte
	err := row.Scan(&t.ID, &t.External, &body)
	if err == nil {
		t.Encoded = wire.Encoded[catalog.Table](body)
		t.Table, err = t.Encoded.Decode()
	}
	return &t, err
}

// LockTable locks a table with its partitions and returns it, or catalog.ErrNotFound.
func (tx *Tx) LockTable(name catalog.TableName) (*Table, error) {
	var found []*Table
	tx.exec(`SELECT id, external, body FROM tables WHERE database = $1 AND name = $2 FOR UPDATE`, name.Database, name.Table).
		Query(func(rows pgx.Rows) (err error) {
			found, err = pgx.CollectRows(rows, scanTable)
			return err
		})
	if err := tx.flushWithPending(); err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, catalog.NoSuchTable(name)
	}
	return found[0], nil
}

// LockTables locks and returns up to limit tables of a database, in order of name.
func (tx *Tx) LockTables(database string, limit int) ([]*Table, error) {
	return collect(tx, scanTable, `SELECT id, external, body FROM tables WHERE database = $1 ORDER BY name LIMIT $2 FOR UPDATE`, database, limit)
}

// columns encodes the table, and returns the arguments that InsertTable and UpdateTable share.
func (t *Table) columns() []any {
	body := wire.Append(make([]byte, 0, 4<<10), t.Table)
	t.Encoded = wire.Encoded[catalog.Table](body)
	parameters, _ := json.Marshal(t.Parameters) // strings always marshal
	return []any{t.Database, t.Name, t.Type, t.Owner, t.LastAccessTime, t.External, t.Location(), encodeKeys(t.PartitionKeys), parameters, body}
}

// InsertTable adds a table to a database that is in use. Its ID is set by the next Flush.
func (tx *Tx) InsertTable(t *Table) {
	tx.scanOptional(`INSERT INTO tables (database, name, type, owner, last_access, external, location, keys, parameters, body, partitions_version)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11) RETURNING id`, append(t.columns(), newVersion()), &t.ID)
	tx.touchDatabase(t.Database)
}

// UpdateTable replaces a table. For a rename, both databases must be in use.
func (tx *Tx) UpdateTable(old, t *Table) {
	tx.exec(`UPDATE tables SET (database, name, type, owner, last_access, external, location, keys, parameters, body) =
		($1, $2, $3, $4, $5, $6, $7, $8, $9, $10) WHERE id = $11`, append(t.columns(), old.ID)...)
	if old.TableName() != t.TableName() {
		tx.touchDatabase(old.Database)
		tx.touchDatabase(t.Database)
		tx.touchTable(old)
	}
}

// DeleteTable removes a table, whose database is in use, with its partitions.
func (tx *Tx) DeleteTable(t *Table) {
	if len(t.PartitionKeys) > 0 {
		tx.exec(`WITH d AS (DELETE FROM descriptors WHERE table_id = $1) DELETE FROM partitions WHERE table_id = $1`, t.ID)
	}
	tx.deleteTableAttachments(t)
	tx.exec(`DELETE FROM tables WHERE id = $1`, t.ID)
	tx.touchDatabase(t.Database)
}

// touchDatabase notes that a database's table names have changed. That locks its row against others who
// do the same, so it waits for the commit, where all do it in order.
func (tx *Tx) touchDatabase(name string) {
	if !slices.Contains(tx.touched, name) {
		tx.touched = append(tx.touched, name)
	}
}

func (tx *Tx) queueTouches() {
	slices.Sort(tx.touched)
	for _, name := range tx.touched {
		tx.exec(`UPDATE databases SET tables_version = $2 WHERE name = $1`, name, newVersion())
	}
}
