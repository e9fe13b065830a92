package commit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/datafile"
	"github.com/skep-lake/skep/internal/hudi/lock"
)

// ErrInDoubt says that storage failed just as a commit was published, and could not be asked whether it was.
var ErrInDoubt = errors.New("it is not known whether the commit took effect")

// Txn is an instant that this process is working on. Call Abort when done with it, whether or not it
// has completed. Its methods for files may be called concurrently.
type Txn struct {
	// Table is the table as it was when the work began.
	Table *hudi.Table
	Time  string
	// Conflicts, if set, adds to the reasons for which a write that completed meanwhile is a conflict.
	Conflicts func(other hudi.Instant, body *hudi.CommitMetadata) bool
	// Checkpoint, if set, is a source position to store.
	Checkpoint *Checkpoint
	// Operation goes in the inflight file of a replacecommit that is no table service, as Hudi needs.
	Operation string

	owner     *Table
	instant   hudi.Instant
	planned   bool
	heartbeat *heartbeat
	run       hudi.Run // keeps our names from those of a dead attempt
	ended     bool

	lockMu sync.Mutex
	locked *Locked // nil once let go
	timer  *time.Timer

	markMu  sync.Mutex
	markers []marker
	lists   int
}

// Begin starts a commit, a deltacommit or a replacecommit. The Txn takes over the lock, even if it fails.
func (l *Locked) Begin(ctx context.Context, action hudi.Action) (*Txn, error) {
	var plan []byte
	at, err := l.NextTime()
	if err == nil && action == hudi.ActionReplaceCommit {
		plan, err = hudi.EncodeBody(&hudi.ReplacePlan{Version: 1})
	}
	if err != nil {
		l.Unlock(ctx)
		return nil, err
	}
	x := l.newTxn(hudi.Instant{Time: at, Action: action, State: hudi.Requested})
	if x.heartbeat, err = startHeartbeat(ctx, l.FS, at); err == nil {
		err = l.Publish(ctx, x.instant, plan)
	}
	if errors.Is(err, fs.ErrExist) { // a writer outside our lock chose the same time, so the files are not ours
		x.end(ctx)
		return nil, conflictf("another writer began at %s too", at)
	} else if err != nil {
		x.Abort(ctx)
		return nil, err
	}
	return x, nil
}

// Resume starts running the plan of a pending compaction or clustering that IsAbandoned, after undoing
// any earlier attempt. The Txn takes over the lock, even if it fails.
func (l *Locked) Resume(ctx context.Context, plan hudi.Instant) (*Txn, error) {
	var err error
	if plan.State == hudi.Inflight {
		err = l.RollBack(ctx, plan, true)
	}
	if err != nil {
		l.Unlock(ctx)
		return nil, err
	}
	x := l.newTxn(plan.In(hudi.Requested))
	x.planned = true
	// An attempt that died before its inflight file may have left markers, whose names we would reuse.
	if err = l.FS.RemoveAll(ctx, path.Join(markersDir, x.Time)); err == nil {
		x.heartbeat, err = startHeartbeat(ctx, l.FS, x.Time)
	}
	if err != nil {
		x.end(ctx)
		return nil, err
	}
	return x, nil
}

func (l *Locked) newTxn(instant hudi.Instant) *Txn {
	return &Txn{
		Table: l.Table, Time: instant.Time, owner: l.owner, instant: instant, locked: l,
		run: hudi.NewRun(),
	}
}

// UnlockAfter lets other writers have the table lock if the work takes longer than d. Until then
// nobody who shares the lock can cause a conflict.
func (x *Txn) UnlockAfter(ctx context.Context, d time.Duration) {
	unlock := func() {
		x.lockMu.Lock()
		defer x.lockMu.Unlock()
		if x.locked != nil {
			x.locked.Unlock(ctx)
			x.locked = nil
		}
	}
	if d <= 0 {
		unlock()
	} else {
		x.timer = time.AfterFunc(d, unlock)
	}
}

// NewGroup names a file group for a partition.
func NewGroup(partition string) hudi.GroupID {
	return hudi.GroupID{Partition: partition, FileID: uuid.NewString() + "-0"}
}

// Base names the base file that follows a slice, which has no BaseInstant in a new group. Sources are
// any other slices that it takes rows from.
func (x *Txn) Base(slice hudi.FileSlice, sources ...hudi.FileSlice) datafile.Target {
	isMixed := func(s hudi.FileSlice) bool { return !s.HasOwnKeys() || len(s.Logs) > 0 && javaAppends(x.Table.FS) }
	origin := hudi.OwnKeys
	if isMixed(slice) || slices.ContainsFunc(sources, isMixed) {
		origin = hudi.MixedKeys
	}
	name := hudi.BaseFileName(slice.FileID, x.run.Token(origin), x.Time)
	return datafile.Target{GroupID: slice.GroupID, Name: name, Instant: x.Time, Previous: slice.BaseInstant}
}

// Log names the next log file of a slice. It bears the slice's base instant or, if the group has a
// pending compaction, that one's time.
func (x *Txn) Log(slice hudi.FileSlice, compaction string) datafile.Target {
	base, version := max(slice.BaseInstant, compaction), 0
	if base == "" {
		base = x.Time
	}
	for _, log := range slice.Logs {
		if log.Instant == base {
			version = max(version, log.LogVersion)
		}
	}
	return datafile.Target{GroupID: slice.GroupID, Name: hudi.LogFileName(slice.FileID, base, version+1, x.run.Token(hudi.OwnKeys)), Instant: x.Time, Previous: base}
}

// Mark must be called before data files are created, best once for all of them, and at least once.
// It also marks the folders of newPartitions as partitions, unless they are.
func (x *Txn) Mark(ctx context.Context, targets []datafile.Target, newPartitions ...string) error {
	x.markMu.Lock()
	defer x.markMu.Unlock()
	if err := x.checkAlive(ctx); err != nil {
		return err
	}
	files, dir := x.Table.FS, path.Join(markersDir, x.Time)
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(hudi.MaxRequests)
	if x.lists == 0 {
		var body []byte
		if x.instant.Action == hudi.ActionReplaceCommit && !x.planned {
			body, _ = json.Marshal(hudi.CommitMetadata{Operation: x.Operation, WriteStats: map[string][]hudi.WriteStat{}, Extra: map[string]string{}})
		}
		group.Go(func() error { return writeOnce(ctx, files, x.Table.InstantPath(x.instant.In(hudi.Inflight)), body) })
		group.Go(func() error { return files.WriteFile(ctx, path.Join(dir, markersType), []byte(listedMarkers)) })
	}
	var list []byte
	for _, target := range targets {
		x.markers = append(x.markers, markerOf(target))
		list = fmt.Appendln(list, markerOf(target))
	}
	name := path.Join(dir, markersFile+strconv.Itoa(x.lists))
	x.lists++
	group.Go(func() error { return files.WriteFile(ctx, name, list) })
	for _, partition := range newPartitions {
		depth := len(strings.FieldsFunc(partition, func(r rune) bool { return r == '/' }))
		text := fmt.Appendf(nil, "commitTime=%s\npartitionDepth=%d\n", x.Time, depth)
		group.Go(func() error { return writeIfAbsent(ctx, files, path.Join(partition, hudi.PartitionMarker), text) })
	}
	return group.Wait()
}

// Completed returns the instant as Complete publishes it.
func (x *Txn) Completed() hudi.Instant {
	completed := hudi.Instant{Time: x.Time, Action: x.instant.Action, State: hudi.Completed}
	if completed.Action == hudi.ActionCompaction {
		completed.Action = hudi.ActionCommit
	}
	return completed
}

// Complete publishes the commit, keeps the body, and lets go of the lock. Every marked file that exists must be in it.
// After any error but ErrInDoubt, nothing is committed.
func (x *Txn) Complete(ctx context.Context, body *hudi.CommitMetadata) error {
	x.lockMu.Lock()
	defer x.lockMu.Unlock()
	var err error
	if x.locked == nil {
		x.locked, err = x.owner.Lock(ctx)
	} else {
		err = x.locked.Reload(ctx)
	}
	if err == nil {
		err = x.checkConflicts(ctx, x.locked.Table, body)
	}
	if err == nil {
		err = x.carryCheckpoints(ctx, x.locked.Table, body)
	}
	if err != nil {
		return err
	}
	data, err := json.Marshal(body)
	if err != nil {
		return err
	}
	completed := x.Completed()
	ctx = context.WithoutCancel(ctx) // giving up now would only leave the outcome unknown
	if err := x.locked.Publish(ctx, completed, data); errors.Is(err, lock.ErrLost) {
		return fmt.Errorf("%w: %w", ErrConflict, err) // nothing was sent, so nothing is in doubt
	} else if err != nil {
		if err = x.settle(ctx, completed, data, err); err != nil {
			return err
		}
	}
	x.locked.Remember(completed, body)
	var tidying sync.WaitGroup
	tidying.Go(func() { x.locked.Unlock(ctx) })
	x.heartbeat.end(ctx)
	_ = removeTraces(ctx, x.Table.FS, x.Time, x.heartbeat.owner != nil) // the next writer sweeps up
	tidying.Wait()
	x.locked, x.ended = nil, true
	return nil
}

// settle finds out what became of a completed file whose writing gave an error. It returns nil if the
// commit stands after all.
func (x *Txn) settle(ctx context.Context, completed hudi.Instant, data []byte, cause error) error {
	name := x.Table.InstantPath(completed)
	_, err := x.Table.FS.Stat(ctx, name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && x.Table.FS.Root().IsLocal():
		return cause
	case errors.Is(err, fs.ErrNotExist) && x.locked.held.Check(ctx) == nil, err == nil:
		// A request that timed out may yet arrive, so the commit can only be driven forward. Writing
		// it again also makes sure that a file which is there is durable.
		if err = x.Table.FS.WriteFile(ctx, name, data); err == nil {
			return nil
		}
	}
	// Its files must stay. If the instant is still pending, the next writer rolls it back.
	x.heartbeat.end(ctx)
	x.locked.Unlock(ctx)
	x.locked, x.ended = nil, true
	return fmt.Errorf("%w; look for %s: %w", ErrInDoubt, x.Table.FS.Root().Join(name), cause)
}

// Abort undoes the work unless it has completed. A plan stays on the timeline. What cannot be undone
// now is rolled back by the next writer.
func (x *Txn) Abort(ctx context.Context) {
	if x.timer != nil {
		x.timer.Stop()
	}
	if x.ended {
		return
	}
	ctx = context.WithoutCancel(ctx)
	if undo(ctx, x.Table, x.Time, x.Time, x.markers) == nil && x.ownsInstant(ctx) && withdraw(ctx, x.Table, x.instant, x.planned) == nil {
		if x.heartbeat != nil {
			x.heartbeat.Release(ctx)
		}
		_ = removeTraces(ctx, x.Table.FS, x.Time, true) // they mislead nobody
	}
	x.end(ctx)
}

// ownsInstant is false if the instant, its markers and its heartbeat may by now be those of another run of the plan.
func (x *Txn) ownsInstant(ctx context.Context) bool {
	if !x.planned {
		return true
	}
	now, err := x.owner.Load(ctx)
	if err != nil {
		return false
	}
	rolledBack, err := x.wasRolledBack(ctx, now)
	return err == nil && !rolledBack
}

func (x *Txn) end(ctx context.Context) {
	if x.ended = true; x.heartbeat != nil {
		x.heartbeat.end(ctx)
	}
	x.UnlockAfter(ctx, 0)
}
