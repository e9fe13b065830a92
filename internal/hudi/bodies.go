package hudi

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"reflect"
	"slices"
	"sync"

	"github.com/skep-lake/skep/internal/avro"
)

// Commit returns the body of a completed write, active or archived. Like all bodies it is shared, so
// callers must not change it.
func (t *Table) Commit(ctx context.Context, i Instant) (*CommitMetadata, error) {
	return readBody[CommitMetadata](ctx, t, i)
}

// CompactionPlan returns the plan of a compaction on the active timeline.
func (t *Table) CompactionPlan(ctx context.Context, i Instant) (*CompactionPlan, error) {
	return readBody[CompactionPlan](ctx, t, i.In(Requested))
}

// ReplacePlan returns the plan of a replacecommit or clustering on the active timeline.
func (t *Table) ReplacePlan(ctx context.Context, i Instant) (*ReplacePlan, error) {
	return readBody[ReplacePlan](ctx, t, i.In(Requested))
}

// CleanPlan returns the plan of a clean on the active timeline.
func (t *Table) CleanPlan(ctx context.Context, i Instant) (*CleanPlan, error) {
	return readBody[CleanPlan](ctx, t, i.In(Requested))
}

// Clean returns the body of a completed clean, active or archived.
func (t *Table) Clean(ctx context.Context, i Instant) (*CleanMetadata, error) {
	return readBody[CleanMetadata](ctx, t, i)
}

// RollbackPlan returns the plan of a rollback on the active timeline.
func (t *Table) RollbackPlan(ctx context.Context, i Instant) (*RollbackPlan, error) {
	return readBody[RollbackPlan](ctx, t, i.In(Requested))
}

// Rollback returns the body of a completed rollback, active or archived.
func (t *Table) Rollback(ctx context.Context, i Instant) (*RollbackMetadata, error) {
	return readBody[RollbackMetadata](ctx, t, i)
}

// Savepoint returns the body of a completed savepoint.
func (t *Table) Savepoint(ctx context.Context, i Instant) (*SavepointMetadata, error) {
	return readBody[SavepointMetadata](ctx, t, i)
}

type bodyKey struct {
	time  string
	shape reflect.Type
}

func readBody[T any](ctx context.Context, t *Table, i Instant) (*T, error) {
	if i.IsArchived() {
		return bodyInArchive[T](t, i)
	}
	key := bodyKey{i.Time, reflect.TypeFor[T]()}
	turn, _ := t.reading.LoadOrStore(key, new(sync.Mutex))
	turn.(*sync.Mutex).Lock()
	defer turn.(*sync.Mutex).Unlock()
	if body, ok := t.bodies.Load(key); ok && i.State != Inflight {
		return body.(*T), nil
	}
	data, err := t.FS.ReadFile(ctx, t.InstantPath(i))
	if errors.Is(err, fs.ErrNotExist) && i.State == Completed {
		// It may have been archived since the timeline was listed.
		if archived, _ := t.Archived(ctx); archived != nil {
			if moved, found := find(archived, i.Time); found {
				return bodyInArchive[T](t, moved)
			}
		}
	}
	if err != nil {
		return nil, err
	}
	body, err := ParseBody[T](data)
	if err != nil {
		return nil, t.FileError(t.InstantPath(i), err)
	}
	if len(data) > 0 && i.State != Inflight { // Hudi may create a file first and fill it after
		t.bodies.Store(key, body)
	}
	return body, nil
}

// ParseBody decodes a timeline file, which is JSON or an Avro container. An empty one says nothing.
func ParseBody[T any](data []byte) (*T, error) {
	body := new(T)
	switch {
	case len(data) == 0:
		return body, nil
	case bytes.HasPrefix(data, []byte(avro.ContainerMagic)):
		return body, avro.UnmarshalContainer(data, body)
	}
	return body, json.Unmarshal(data, body)
}

// PendingCompactions returns the time of the pending compaction of each file group that has one.
// Until version 8, new log files of such a group are named with that time.
func (t *Table) PendingCompactions(ctx context.Context) (map[GroupID]string, error) {
	return t.pendingCompactions(ctx, ActionCompaction)
}

func (t *Table) pendingCompactions(ctx context.Context, actions ...Action) (map[GroupID]string, error) {
	pending := t.Timeline.Filter(func(i Instant) bool { return slices.Contains(actions, i.Action) && i.State != Completed })
	plans, err := Each(ctx, pending, t.CompactionPlan)
	if err != nil {
		return nil, err
	}
	times := map[GroupID]string{}
	for i, plan := range plans {
		for _, op := range plan.Operations {
			times[GroupID{op.Partition, op.FileID}] = pending[i].Time
		}
	}
	return times, nil
}

// PendingClusterings returns the time of the pending clustering of each file group that has one.
func (t *Table) PendingClusterings(ctx context.Context) (map[GroupID]string, error) {
	pending := t.Timeline.Filter(func(i Instant) bool {
		return (i.RequestedAs == ActionReplaceCommit || i.RequestedAs == ActionClustering) && i.State != Completed
	})
	plans, err := Each(ctx, pending, t.ReplacePlan)
	if err != nil {
		return nil, err
	}
	times := map[GroupID]string{}
	for i, plan := range plans {
		if plan.Clustering == nil {
			continue
		}
		for _, group := range plan.Clustering.Groups {
			for _, slice := range group.Slices {
				times[GroupID{slice.Partition, slice.FileID}] = pending[i].Time
			}
		}
	}
	return times, nil
}
