package commit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/skep-lake/skep/internal/hudi"
)

// ErrConflict says that another writer got in the way. Nothing is committed, and a new attempt may succeed.
var ErrConflict = errors.New("conflict with another writer")

func conflictf(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrConflict, fmt.Sprintf(format, args...))
}

// NewBody returns the body of a commit that wrote some files under a schema.
func NewBody(operation, schema string, stats []hudi.WriteStat) *hudi.CommitMetadata {
	body := &hudi.CommitMetadata{Operation: operation, WriteStats: map[string][]hudi.WriteStat{}, Extra: map[string]string{hudi.ExtraSchema: schema}}
	for _, stat := range stats {
		body.WriteStats[stat.Partition] = append(body.WriteStats[stat.Partition], stat)
	}
	return body
}

// Touched yields the file groups that a commit wrote to or replaced.
func Touched(body *hudi.CommitMetadata) iter.Seq[hudi.GroupID] {
	var groups []hudi.GroupID
	for partition, stats := range body.WriteStats {
		for _, stat := range stats {
			groups = append(groups, hudi.GroupID{Partition: hudi.PartitionDir(partition), FileID: stat.FileID})
		}
	}
	for partition, ids := range body.Replaced {
		for _, id := range ids {
			groups = append(groups, hudi.GroupID{Partition: hudi.PartitionDir(partition), FileID: id})
		}
	}
	return slices.Values(groups)
}

// With returns a timeline and, after it, a commit that has completed since. It serves ChangesSince.
func With(then *hudi.Timeline, own hudi.Instant) *hudi.Timeline {
	return &hudi.Timeline{Instants: append(slices.Clip(then.Instants), own)}
}

// Change is a write that has completed.
type Change struct {
	hudi.Instant
	Body *hudi.CommitMetadata
}

// ChangesSince returns the writes that are complete now and were not then. It is not ok unless they tell
// all that has happened to the table's rows.
func ChangesSince(ctx context.Context, then *hudi.Timeline, now *hudi.Table) (changes []Change, ok bool, err error) {
	commits, ok := commitsSince(then, now.Timeline)
	if !ok {
		return nil, false, nil
	}
	changes, err = hudi.Each(ctx, commits, func(ctx context.Context, i hudi.Instant) (Change, error) {
		body, err := now.Commit(ctx, i)
		return Change{i, body}, err
	})
	// Hudi may create a file first and fill it after.
	isBlank := func(c Change) bool { return c.Body.WriteStats == nil && c.Body.Replaced == nil }
	return changes, err == nil && !slices.ContainsFunc(changes, isBlank), err
}

// commitsSince is not ok if there may be others, which have been archived, or if one has been undone.
func commitsSince(then, now *hudi.Timeline) (commits []hudi.Instant, ok bool) {
	commits = now.Filter(func(i hudi.Instant) bool {
		before, found := then.Find(i.Time)
		return i.IsCommit() && (!found || before.State != hudi.Completed)
	})
	for _, before := range then.Instants {
		i, found := now.Find(before.Time)
		archived := !found && now.Precedes(before.Time)
		if before.IsCommit() && !i.IsCommit() && !archived || before.Action.Writes() && !before.IsCommit() && archived {
			return commits, false
		}
	}
	// Archiving goes oldest first, so it is enough to ask about the oldest that could be missing.
	oldest, _ := then.LastCommit()
	if oldest.Time == "" {
		return commits, len(commits) == 0
	}
	_, found := now.Find(oldest.Time)
	return commits, found && !now.Precedes(oldest.Time)
}

// wasRolledBack reports whether another process has taken us for dead, and begun to delete our files.
// The instant's state does not tell: it is inflight until the rollback ends, and again once a plan is resumed.
func (x *Txn) wasRolledBack(ctx context.Context, now *hudi.Table) (bool, error) {
	rollbacks := now.Timeline.Filter(func(i hudi.Instant) bool {
		before, _ := x.Table.Timeline.Find(i.Time)
		return i.Action == hudi.ActionRollback && i.State != before.State
	})
	plans, err := hudi.Each(ctx, rollbacks, now.RollbackPlan)
	return err == nil && slices.ContainsFunc(plans, func(p *hudi.RollbackPlan) bool { return p.Target != nil && p.Target.Time == x.Time }), err
}

func (x *Txn) checkConflicts(ctx context.Context, now *hudi.Table, body *hudi.CommitMetadata) error {
	rolledBack, err := x.wasRolledBack(ctx, now)
	if err != nil {
		return err
	}
	if own, _ := now.Timeline.Find(x.Time); rolledBack || own.State != hudi.Inflight {
		return conflictf("%s was rolled back, because its heartbeat had lapsed or a Java writer lacks hoodie.cleaner.policy.failed.writes=LAZY", x.Time)
	}
	// Writers leave a planned compaction's input alone, and add logs to its output.
	if x.instant.Action == hudi.ActionCompaction {
		return nil
	}
	ours := map[hudi.GroupID]bool{}
	for group := range Touched(body) {
		ours[group] = true
	}
	if err := x.checkCommits(ctx, now, ours); err != nil {
		return err
	}
	compactions, err := now.PendingCompactions(ctx)
	if err != nil {
		return err
	}
	clusterings, err := now.PendingClusterings(ctx)
	if err != nil {
		return err
	}
	for group := range ours {
		if time := compactions[group]; time != "" && !x.knew(time) {
			return conflictf("compaction %s was planned for file group %s", time, group.FileID)
		}
		if time := clusterings[group]; time != "" && time != x.Time {
			return conflictf("file group %s waits for clustering %s; run it with skep cluster", group.FileID, time)
		}
	}
	return nil
}

func (x *Txn) knew(time string) bool {
	_, found := x.Table.Timeline.Find(time)
	return found
}

func (x *Txn) checkCommits(ctx context.Context, now *hudi.Table, ours map[hudi.GroupID]bool) error {
	others, ok, err := ChangesSince(ctx, x.Table.Timeline, now)
	if err != nil {
		return err
	} else if !ok {
		return conflictf("the timeline does not tell all that happened during %s", x.Time)
	}
	for _, other := range others {
		if other.RequestedAs == hudi.ActionCompaction && x.knew(other.Time) {
			continue
		}
		for group := range Touched(other.Body) {
			if ours[group] {
				return conflictf("commit %s changed file group %s", other.Time, group.FileID)
			}
		}
		// Checkpoints are read from the commit with the greatest time.
		if x.Checkpoint != nil && other.Time > x.Time || x.Conflicts != nil && x.Conflicts(other.Instant, other.Body) {
			return conflictf("commit %s came first", other.Time)
		}
	}
	return nil
}

// ErrFenced says that a writer's stored checkpoint is no longer the one that it last saw.
var ErrFenced = errors.New("another writer has the same ID, or the table was rolled back")

// Checkpoint moves a writer's source position, if that is still From.
type Checkpoint struct{ Writer, From, To string }

// checkpointsKey is in every commit of ours, so that the checkpoints are always near the timeline's end.
const checkpointsKey = "skep.checkpoints"

// propCheckpointed says that the archive is worth searching when other engines' commits fill the timeline.
const propCheckpointed = "skep.checkpointed"

// Checkpoints returns the last source position that each writer has stored.
func Checkpoints(ctx context.Context, table *hudi.Table) (map[string]string, error) {
	checkpoints := map[string]string{}
	text, err := lastCheckpoints(ctx, table, table.Timeline.Instants)
	if err == nil && text == "" && table.Config.Properties[propCheckpointed] != "" {
		var archived []hudi.Instant
		if archived, err = table.Archived(ctx); err == nil {
			text, err = lastCheckpoints(ctx, table, archived)
		}
	}
	if err != nil || text == "" {
		return checkpoints, err
	}
	return checkpoints, json.Unmarshal([]byte(text), &checkpoints)
}

func lastCheckpoints(ctx context.Context, table *hudi.Table, instants []hudi.Instant) (string, error) {
	for _, instant := range slices.Backward(instants) {
		if !instant.IsCommit() {
			continue
		}
		body, err := table.Commit(ctx, instant)
		if err != nil {
			return "", err
		}
		if text := body.Extra[checkpointsKey]; strings.HasPrefix(text, "{") {
			return text, nil
		}
	}
	return "", nil
}

func (x *Txn) carryCheckpoints(ctx context.Context, now *hudi.Table, body *hudi.CommitMetadata) error {
	checkpoints, err := Checkpoints(ctx, now)
	if err != nil {
		return err
	}
	if c := x.Checkpoint; c != nil {
		if stored := checkpoints[c.Writer]; stored != c.From {
			return fmt.Errorf("the checkpoint of the ID %q has gone from %q to %q: %w", c.Writer, c.From, stored, ErrFenced)
		}
		checkpoints[c.Writer] = c.To
	}
	if len(checkpoints) > 0 && now.Config.Properties[propCheckpointed] == "" {
		if err := x.locked.SetProperties(ctx, map[string]string{propCheckpointed: "true"}); err != nil {
			return err
		}
	}
	text, err := json.Marshal(checkpoints)
	body.Extra[checkpointsKey] = string(text)
	return err
}
