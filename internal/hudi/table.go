// Package hudi is Apache Hudi's table format, versions 5, 6, 8 and 9: properties, the timeline, and
// how files make up file slices.
//
//	.hoodie/hoodie.properties
//	.hoodie/<time>.<action>[.requested|.inflight]       the timeline; in .hoodie/timeline from version 8
//	<partition>/.hoodie_partition_metadata
//	<partition>/<file id>_<token>_<time>.parquet        a base file
//	<partition>/.<file id>_<time>.log.<version>_<token> a log file
package hudi

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"sync"

	"github.com/skep-lake/skep/internal/lists"
	"github.com/skep-lake/skep/internal/panics"
	"github.com/skep-lake/skep/internal/storage"
)

// Names of files and directories, from the table's root.
const (
	MetaDir        = ".hoodie"
	PropertiesFile = MetaDir + "/hoodie.properties"
	// PropertiesBackup stands in for PropertiesFile while that is rewritten.
	PropertiesBackup = PropertiesFile + ".backup"
	// PartitionMarker is in each partition's directory.
	PartitionMarker = ".hoodie_partition_metadata"

	defaultTimelineDir = MetaDir + "/timeline"
)

// MaxRequests bounds the storage requests that one call has in flight.
const MaxRequests = 32

// ErrNotTable says that a location holds no Hudi table.
var ErrNotTable = errors.New("not a Hudi table")

// Table is a table's properties and active timeline at one moment. It may be used concurrently.
type Table struct {
	FS       storage.FS
	Config   *Config
	Timeline *Timeline

	// bodies caches the parsed files of the timeline, which never change, by bodyKey.
	bodies sync.Map
	// reading has a *sync.Mutex for each bodyKey, so that callers who ask at once share a request.
	reading sync.Map

	archiveMu sync.Mutex
	archived  []Instant // nil until read

	versionsMu sync.Mutex
	versions   []idType // the history of schema-on-read; nil until read
}

// Open reads the properties and the active timeline of the table at the root of fs.
func Open(ctx context.Context, fs storage.FS) (*Table, error) {
	return open(ctx, fs, MetaDir, defaultTimelineDir)
}

// Reload returns the table as it is now. What t has read of the timeline is not read again.
func (t *Table) Reload(ctx context.Context) (*Table, error) {
	now, err := open(ctx, t.FS, t.Config.TimelineDir)
	if err != nil {
		return nil, err
	}
	t.bodies.Range(func(key, body any) bool {
		if _, active := now.Timeline.Find(key.(bodyKey).time); active {
			now.bodies.Store(key, body)
		}
		return true
	})
	if len(t.Timeline.Instants) > 0 && !slices.ContainsFunc(t.Timeline.Instants, func(i Instant) bool { _, active := now.Timeline.Find(i.Time); return !active }) {
		t.archiveMu.Lock()
		defer t.archiveMu.Unlock()
		now.archived = t.archived // nothing has moved there since
	}
	return now, nil
}

// Refresh is Reload that takes one request, and returns t itself, if the timeline is as it was.
func (t *Table) Refresh(ctx context.Context) (*Table, error) {
	entries, err := t.FS.List(ctx, t.Config.TimelineDir)
	isSame := func(a, b Instant) bool { return a.FileName() == b.FileName() }
	if err == nil && len(t.Timeline.Instants) > 0 && slices.EqualFunc(t.Timeline.Instants, newTimeline(t.Config, entries).Instants, isSame) {
		return t, nil
	}
	return t.Reload(ctx)
}

// open lists the likely places of the timeline beside reading the properties, to save a round trip.
func open(ctx context.Context, fs storage.FS, likelyDirs ...string) (*Table, error) {
	var (
		config *Config
		err    error
		wg     sync.WaitGroup
	)
	wg.Go(func() {
		defer panics.Catch(&err)
		config, err = readConfig(ctx, fs)
	})
	listings, listErr := Each(ctx, likelyDirs, fs.List)
	wg.Wait()
	if err != nil {
		return nil, err
	}
	if listErr != nil {
		return nil, fmt.Errorf("list the timeline of %s: %w", fs.Root(), listErr)
	}
	for i, dir := range likelyDirs {
		if dir == config.TimelineDir {
			return &Table{FS: fs, Config: config, Timeline: newTimeline(config, listings[i])}, nil
		}
	}
	return open(ctx, fs, config.TimelineDir)
}

// FileError names the file, given from the table's root, in which err arose.
func (t *Table) FileError(name string, err error) error {
	return fmt.Errorf("%s: %w", t.FS.Root().Join(name), err)
}

// InstantPath returns where the file of an instant's state is.
func (t *Table) InstantPath(i Instant) string {
	return path.Join(t.Config.TimelineDir, i.FileName())
}

// Each applies a storage-bound function to all inputs, MaxRequests at a time, and stops at the first error.
func Each[In, Out any](ctx context.Context, inputs []In, do func(context.Context, In) (Out, error)) ([]Out, error) {
	return lists.MapAtOnce(ctx, MaxRequests, inputs, do)
}

// ForEach is Each for a function without a result.
func ForEach[In any](ctx context.Context, inputs []In, do func(context.Context, In) error) error {
	return lists.DoAtOnce(ctx, MaxRequests, inputs, do)
}
