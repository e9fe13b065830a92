// Package browse answers what people ask of a catalog. The JSON API sends its results as they are, and
// the pages render them, so the two cannot disagree. Secrets are masked here.
package browse

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/service"
	"github.com/skep-lake/skep/internal/lists"
)

// Sizes of a page.
const (
	DefaultLimit = 50
	MaxLimit     = 1000
)

// maxInspections is how many requests may read tables' files at once. The others wait.
const maxInspections = 4

// Browser is safe for concurrent use.
type Browser struct {
	catalog     *service.Service
	inspections *semaphore.Weighted
}

// New returns a browser of a catalog.
func New(c *service.Service) *Browser { return &Browser{c, semaphore.NewWeighted(maxInspections)} }

// Request holds the parameters of any question. Each takes those that it needs.
type Request struct {
	catalog.TableName
	// After is the Next of the previous page.
	After string
	Limit int

	Query, Filter, Partition, AsOf string
	Lock                           int64
}

// Page is a part of a list.
type Page[T any] struct {
	Items []T    `json:"items"`
	Next  string `json:"next,omitzero" jsonschema:"Send this as 'after' for the next page. Absent on the last."`
}

// pageOf takes rows that were asked for with one more than limit, to learn whether more follow.
func pageOf[Row, T any](rows []Row, limit int, key func(Row) string, item func(Row) T) Page[T] {
	var page Page[T]
	if len(rows) > limit {
		rows = rows[:limit]
		page.Next = key(rows[limit-1])
	}
	page.Items = lists.Map(rows, item)
	return page
}

func masked(properties map[string]string) map[string]string {
	shown := make(map[string]string, len(properties))
	for key, value := range properties {
		shown[key] = catalog.Masked(key, value)
	}
	return shown
}

// fromSeconds takes 0 for unknown, as Hive does.
func fromSeconds(seconds int64) time.Time {
	if seconds <= 0 {
		return time.Time{}
	}
	return time.Unix(seconds, 0).UTC()
}

// Database is a namespace of tables.
type Database struct {
	Name        string            `json:"name"`
	Description string            `json:"description,omitzero"`
	Location    string            `json:"location"`
	Owner       string            `json:"owner,omitzero"`
	Properties  map[string]string `json:"properties"`
}

func databaseOf(db *catalog.Database) Database {
	return Database{db.Name, db.Description, catalog.MaskedLocation(db.Location), db.Owner, masked(db.Parameters)}
}

// Databases lists the databases in order of name.
func (b *Browser) Databases(ctx context.Context, r Request) (Page[Database], error) {
	found, err := b.catalog.Store().DatabasePage(ctx, r.After, r.Limit+1)
	return pageOf(found, r.Limit, func(db *catalog.Database) string { return db.Name }, databaseOf), err
}

// Database describes one database.
func (b *Browser) Database(ctx context.Context, r Request) (Database, error) {
	db, err := b.catalog.Database(ctx, r.Database)
	if err != nil {
		return Database{}, err
	}
	return databaseOf(db), nil
}

// IsEmpty reports whether there is no table at all.
func (b *Browser) IsEmpty(ctx context.Context) (bool, error) {
	has, err := b.catalog.Store().HasTables(ctx)
	return !has, err
}
