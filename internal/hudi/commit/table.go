// Package commit changes the timeline of a table, so that each change is there whole or not at all.
//
// A write takes these steps, and a crash after any but the fourth leaves nothing that a reader sees:
//
//  1. Under the table lock, Begin picks a time above all others and publishes the requested instant,
//     with a heartbeat.
//  2. Mark lists the data files to come, and publishes the inflight instant.
//  3. The data files are written. A short write keeps the lock, a long one lets others go on.
//  4. Under the lock, Complete checks for conflicts and publishes the completed instant.
//  5. Markers and heartbeat are removed.
//
// The next writer finds a dead one by its heartbeat, and deletes the files that its markers list.
package commit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/lock"
	"github.com/skep-lake/skep/internal/storage"
)

const (
	metadataTableDir = hudi.MetaDir + "/metadata"
	// DefaultLockWait is Options.LockWait, if that is zero.
	DefaultLockWait = 10 * time.Minute
)

// Options are the settings of a Table. The zero value works.
type Options struct {
	// Locks are shared with other writers, and taken after the table's own.
	Locks    []lock.Provider
	LockWait time.Duration
	// DropMetadataTable consents to turning off Hudi's metadata table, which would miss our files.
	DropMetadataTable bool
}

// Table is a table to change, which need not exist yet. It may be used concurrently.
type Table struct {
	FS storage.FS

	opts   Options
	lock   lock.Provider
	latest atomic.Pointer[hudi.Table] // spares reading bodies twice
	swept  atomic.Bool
}

// New returns the table at the root of files. It reads nothing.
func New(files storage.FS, opts Options) *Table {
	return &Table{FS: files, opts: opts, lock: lock.All(append([]lock.Provider{lock.Table(files)}, opts.Locks...)...)}
}

// Load returns the table as it is now, if it is one that can be written. Where there is none, the
// error is hudi.ErrNotTable.
func (t *Table) Load(ctx context.Context) (now *hudi.Table, err error) {
	if last := t.latest.Load(); last != nil {
		now, err = last.Reload(ctx)
	} else {
		now, err = hudi.Open(ctx, t.FS)
	}
	if err != nil {
		return nil, err
	}
	if reason := t.refusal(now); reason != "" {
		return nil, fmt.Errorf("cannot write to %s: %s", t.FS.Root(), reason)
	}
	t.latest.Store(now)
	return now, nil
}

func (t *Table) refusal(table *hudi.Table) string {
	const elsewhere = "; write it with Spark or Flink, or copy its rows to a new table with skep read and skep write"
	c := table.Config
	switch {
	case c.HasCompletionTimes():
		return fmt.Sprintf("it has table version %d and skep writes 5 and 6; downgrade it with Hudi's downgrade_table procedure, "+
			"and set hoodie.write.auto.upgrade=false and hoodie.write.table.version=6 in its other writers", c.Version)
	case hasMetadataTable(c) && !t.opts.DropMetadataTable:
		return "it has a metadata table, through which engines would not see new files; " +
			"the option hoodie.metadata.enable=false deletes that table with its indexes, and other writers should set it too"
	case !c.MetaFields:
		return "it has no meta columns" + elsewhere
	case c.DropPartitionColumns:
		return "its files leave out the partition columns" + elsewhere
	case !strings.EqualFold(cmp.Or(c.Properties[hudi.PropBaseFormat], "parquet"), "parquet"):
		return "its base files are not Parquet" + elsewhere
	case c.Properties[hudi.PropBootstrapPath] != "":
		return "it was bootstrapped from other files" + elsewhere
	case strings.EqualFold(c.Properties["hoodie.table.cdc.enabled"], "true"):
		return "it keeps change data files" + elsewhere
	}
	for _, i := range table.Timeline.Pending() {
		if i.Action == hudi.ActionRestore {
			return "the restore " + i.Time + " has not finished; run it again"
		}
	}
	return ""
}

func hasMetadataTable(c *hudi.Config) bool {
	return c.Properties[hudi.PropMetadataTable]+c.Properties[hudi.PropMetadataInflight] != ""
}

// CheckVacant fails unless a new table would have its directory to itself.
func (t *Table) CheckVacant(ctx context.Context) error {
	listings, err := hudi.Each(ctx, []string{"", hudi.MetaDir}, t.FS.List)
	if err != nil {
		return err
	}
	for _, entry := range listings[0] {
		if entry.Name != hudi.MetaDir {
			return fmt.Errorf("%s is not a Hudi table, and not empty: it holds %s", t.FS.Root(), entry.Name)
		}
	}
	for _, entry := range listings[1] {
		if _, isInstant := hudi.ParseInstant(entry.Name); isInstant {
			return fmt.Errorf("%s has a timeline, but %s is missing", t.FS.Root(), hudi.PropertiesFile)
		}
	}
	return nil
}

// Create makes the table in a vacant directory, unless another writer has just done so.
func (t *Table) Create(ctx context.Context, properties map[string]string) error {
	held, err := t.acquire(ctx)
	if err != nil {
		return err
	}
	defer held.Release(context.WithoutCancel(ctx))
	if _, err := t.Load(ctx); !errors.Is(err, hudi.ErrNotTable) {
		return err
	}
	if err := t.CheckVacant(ctx); err != nil {
		return err
	}
	if err := hudi.ForEach(ctx, []string{markersDir, hudi.MetaDir + "/archived"}, t.FS.MkdirAll); err != nil {
		return err
	}
	return writeOnce(ctx, t.FS, hudi.PropertiesFile, hudi.EncodeConfig(properties))
}

// writeOnce does not replace a file where the store can promise that. Elsewhere the lock must.
func writeOnce(ctx context.Context, files storage.FS, name string, data []byte) error {
	err := files.WriteNew(ctx, name, data)
	if errors.Is(err, errors.ErrUnsupported) {
		return files.WriteFile(ctx, name, data)
	}
	return err
}

func (t *Table) acquire(ctx context.Context) (lock.Held, error) {
	wait := cmp.Or(t.opts.LockWait, DefaultLockWait)
	ctx, cancel := context.WithTimeoutCause(ctx, wait, fmt.Errorf("still taken after %s", wait))
	defer cancel()
	held, err := t.lock(ctx)
	if err != nil {
		return nil, fmt.Errorf("lock %s: %w", t.FS.Root(), err)
	}
	return held, nil
}

// Locked is a table whose lock is held, as it was when the lock was taken or last reloaded.
type Locked struct {
	*hudi.Table
	owner    *Table
	held     lock.Held
	lastTime string
}

// Lock waits for the table's lock. The caller must unlock it, which may be done more than once.
func (t *Table) Lock(ctx context.Context) (*Locked, error) {
	held, err := t.acquire(ctx)
	if err != nil {
		return nil, err
	}
	l := &Locked{owner: t, held: held}
	if err := l.Reload(ctx); err != nil {
		l.Unlock(ctx)
		return nil, err
	}
	return l, nil
}

// Unlock lets go of the lock.
func (l *Locked) Unlock(ctx context.Context) {
	if l.held != nil {
		l.held.Release(context.WithoutCancel(ctx))
		l.held = nil
	}
}

// Reload reads the table again.
func (l *Locked) Reload(ctx context.Context) error {
	now, err := l.owner.Load(ctx)
	if err != nil {
		return err
	}
	if l.Table = now; !hasMetadataTable(now.Config) {
		return nil
	}
	// Older readers go by the folder, newer ones by the properties, which go last so that a crash is mended.
	if err := l.FS.Remove(ctx, metadataTableDir+"/"+hudi.PropertiesFile); err != nil {
		return err
	}
	if err := l.FS.RemoveAll(ctx, metadataTableDir); err != nil {
		return err
	}
	return l.SetProperties(ctx, map[string]string{hudi.PropMetadataTable: "", hudi.PropMetadataInflight: ""})
}

// SetProperties changes some of the table's properties, and reloads it.
func (l *Locked) SetProperties(ctx context.Context, changes map[string]string) error {
	if err := l.checkHeld(ctx); err != nil { // or it would undo the changes of the lock's next holder
		return err
	}
	properties := maps.Clone(l.Config.Properties)
	maps.Copy(properties, changes)
	if err := l.FS.WriteFile(ctx, hudi.PropertiesFile, hudi.EncodeConfig(properties)); err != nil {
		return err
	}
	return l.Reload(ctx)
}

// NextTime returns a new instant time: now, or just after the last one if that is later, as it is when
// another writer's clock or zone is ahead.
func (l *Locked) NextTime() (string, error) {
	last := l.lastTime
	if n := len(l.Timeline.Instants); n > 0 {
		last = max(last, l.Timeline.Instants[n-1].Time)
	}
	if l.lastTime = l.Config.FormatTime(time.Now()); l.lastTime > last {
		return l.lastTime, nil
	}
	utc := hudi.Config{Zone: time.UTC} // a zone's repeated hour must not lead back
	moment, err := utc.ParseTime(last)
	l.lastTime = utc.FormatTime(moment.Add(time.Millisecond))
	return l.lastTime, err
}

// Publish writes the file of an instant's state. An error wraps fs.ErrExist if the file was there.
func (l *Locked) Publish(ctx context.Context, instant hudi.Instant, body []byte) error {
	if err := l.checkHeld(ctx); err != nil {
		return err
	}
	return writeOnce(ctx, l.FS, l.InstantPath(instant), body)
}

func (l *Locked) checkHeld(ctx context.Context) error {
	if l.held == nil {
		return fmt.Errorf("change %s without the table lock: %w", l.FS.Root(), fs.ErrInvalid)
	}
	return l.held.Check(ctx)
}
