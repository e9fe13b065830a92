// Package hivesync keeps a Hive metastore's entries for a Hudi table in step with the table.
//
// There is one algorithm: compare the table with the catalog, make a [Plan], apply it. For each entry
// the steps are ordered so that a failure after any of them leaves work that the next sync finds:
//
//  1. Create the entry, or alter its definition. It is never dropped.
//  2. Drop, move and add partitions. A drop is announced in the entry first.
//  3. Record how far the timeline is synced.
//
// Each alteration and drop is conditional on the entry being as it was read. A sync that loses a race starts
// again from the newest timeline, and goes over what it has done itself once more.
package hivesync

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/skep-lake/skep/catalog"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/storage/backend"
	"github.com/skep-lake/skep/metastore"
)

const (
	maxAttempts = 20
	backoff     = 5 * time.Millisecond
)

// ErrNameTaken means that the catalog has something else under the name, which is left as it is.
var ErrNameTaken = errors.New("the name is taken")

// Catalog is what a sync needs of a metastore. A [*metastore.Client] is one.
type Catalog interface {
	Database(ctx context.Context, name string) (*catalog.Database, error)
	CreateDatabase(ctx context.Context, db *catalog.Database) error
	Table(ctx context.Context, name catalog.TableName) (*catalog.Table, error)
	CreateTable(ctx context.Context, table *catalog.Table) error
	AlterTable(ctx context.Context, name catalog.TableName, table *catalog.Table, opts catalog.AlterOptions) error
	PartitionNames(ctx context.Context, table catalog.TableName) ([]string, error)
	PartitionsByNames(ctx context.Context, table catalog.TableName, names []string) ([]*catalog.Partition, error)
	AddPartitions(ctx context.Context, table catalog.TableName, partitions []*catalog.Partition, ifNotExists bool) error
	AlterPartitions(ctx context.Context, table catalog.TableName, partitions []*catalog.Partition) error
	DropPartitions(ctx context.Context, table catalog.TableName, names []string, opts catalog.DropOptions) error
}

// Table is a Hudi table at one moment, as [OpenTable] read it. Its one method, Location, returns its URI.
type Table = hudi.Opaque

// OpenTable reads the table at a URI or local path. Settings are its storage options, such as
// "hadoop.fs.s3a.endpoint".
func OpenTable(ctx context.Context, location string, settings map[string]string) (Table, error) {
	files, err := backend.Open(ctx, location, settings)
	if err != nil {
		return nil, err
	}
	t, err := hudi.Open(ctx, files)
	if err != nil {
		return nil, err
	}
	return t, nil
}

// A Syncer syncs tables with one set of options, and keeps its connections between calls. It is
// safe for concurrent use.
type Syncer struct {
	opts Options
	// only, if set, replaces the entries that the options call for.
	only *target
	hs2  *hiveServer

	mu      sync.Mutex
	catalog Catalog
	dialled *metastore.Client
}

// New checks the options and connects to nothing yet. The Syncer uses c, unless that is nil or a
// client of another metastore than the options name.
func New(opts Options, c Catalog) (*Syncer, error) {
	if err := opts.check(); err != nil {
		return nil, err
	}
	if client, ok := c.(*metastore.Client); ok && (client == nil || opts.Metastore != "" && opts.Metastore != client.URI()) {
		c = nil
	}
	s := &Syncer{opts: opts, catalog: c}
	var err error
	if opts.Mode == JDBC {
		s.hs2, err = newHiveServer(opts)
	}
	return s, err
}

// Close closes the connections that the Syncer made itself.
func (s *Syncer) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hs2 != nil {
		s.hs2.close()
	}
	if s.dialled != nil {
		return s.dialled.Close()
	}
	return nil
}

func (s *Syncer) connect(ctx context.Context) (Catalog, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.catalog == nil {
		client, err := metastore.Dial(ctx, cmp.Or(s.opts.Metastore, defaultMetastore))
		if err != nil {
			return nil, err
		}
		s.catalog, s.dialled = client, client
	}
	return s.catalog, nil
}

// Sync brings the catalog up to date with the commits that it has not seen, and returns what it
// changed. Its cost follows those commits, not the table. Where the timeline no longer reaches back
// far enough, it compares in full.
func (s *Syncer) Sync(ctx context.Context, t Table) (*Plan, error) {
	plan, err := s.run(ctx, hudi.Reveal(t), s.opts.AlwaysFull)
	if s.opts.IgnoreUnavailable && errors.Is(err, metastore.ErrUnavailable) {
		slog.Warn("the table is not synced", "table", t.Location(), "error", err)
		return plan, nil
	}
	return plan, err
}

// Repair compares every partition in storage with the catalog, and removes the differences that it returns.
func (s *Syncer) Repair(ctx context.Context, t Table) (*Plan, error) {
	return s.run(ctx, hudi.Reveal(t), true)
}

// Check returns what Repair would do, and changes nothing.
func (s *Syncer) Check(ctx context.Context, t Table) (*Plan, error) {
	c, err := s.compare(ctx, hudi.Reveal(t), true, nil)
	if err != nil {
		return nil, err
	}
	return c.plan(), nil
}

// CheckEntry is Check for one entry of the catalog, in whatever shape it was registered.
func CheckEntry(ctx context.Context, c Catalog, entry *catalog.Table, t Table) (*Plan, error) {
	s := &Syncer{catalog: c, only: &target{entry.TableName(), hudi.Reveal(t).Config.Type == hudi.MergeOnRead && entry.IsReadOptimized()}}
	s.opts.NoDataSource, s.opts.NoComments = entry.Parameters[paramProvider] == "", true
	return s.Check(ctx, t)
}

// Admit says whether the table could be synced if it had these columns, so that a writer can refuse
// a commit that the catalog would not follow. A metastore that cannot be reached objects to nothing.
func (s *Syncer) Admit(ctx context.Context, t Table, columns schema.Schema) error {
	c, err := s.read(ctx, hudi.Reveal(t))
	if errors.Is(err, metastore.ErrUnavailable) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := c.define(hudi.WithoutMetaColumns(columns)); err != nil {
		return err
	}
	for _, e := range c.entries {
		if e.current == nil {
			continue
		}
		if err := catalog.CheckColumnChange(e.wantedWith(e.current.Storage.Columns), e.wanted); err != nil {
			return fmt.Errorf("the catalog cannot take the new columns of %s: %w", e.name, err)
		}
	}
	return nil
}

func (s *Syncer) run(ctx context.Context, t *hudi.Table, full bool) (*Plan, error) {
	done := &Plan{}
	var previous *comparison
	lookedAgain := false
	for attempt := 1; ; attempt++ {
		c, err := s.compare(ctx, t, full, previous)
		if err != nil {
			return done, err
		}
		done.Tables = c.names()
		err = c.apply(ctx, done)
		// A partition may have been written again just before it was dropped, here or by another sync.
		again := errors.Is(err, catalog.ErrConflict) || err == nil && (c.drops() || c.overtookADrop && !lookedAgain)
		lookedAgain = lookedAgain || err == nil
		if !again {
			return done, err
		}
		if attempt == maxAttempts {
			return done, fmt.Errorf("sync %s: the catalog keeps changing; %d attempts ended with %v", done.Tables[0], attempt, c.plan())
		}
		if err != nil {
			time.Sleep(rand.N(time.Duration(attempt) * backoff))
		}
		t, previous = c.table, c
	}
}
