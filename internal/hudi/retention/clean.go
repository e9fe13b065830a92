package retention

import (
	"context"
	"maps"
	"path"
	"slices"
	"time"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/commit"
	"github.com/skep-lake/skep/internal/storage"
)

const (
	completed = "COMPLETED"
	// cleanVersion is the one whose plans have full paths and whose results have bare names.
	cleanVersion = 2
)

// Run publishes the plan, deletes its files, records that and reloads the table. It reports whether
// a partition has gone with its last file.
func (c *Clean) Run(ctx context.Context, table *commit.Locked) (dropped bool, err error) {
	began := time.Now()
	if err := c.begin(ctx, table); err != nil {
		return false, err
	}
	result := hudi.CleanMetadata{StartTime: c.Time, LastCompletedCommit: c.lastCommit, Version: cleanVersion, Partitions: map[string]hudi.CleanPartition{}}
	if c.retained != nil {
		result.EarliestToRetain = c.retained.Time
	}
	names := map[string][]string{}
	maps.Copy(names, c.gone)
	var paths []string
	for partition, files := range c.Files {
		for _, f := range files {
			names[partition], paths = append(names[partition], f.Name), append(paths, path.Join(partition, f.Name))
		}
	}
	if err := hudi.ForEach(ctx, paths, table.FS.Remove); err != nil {
		return false, err
	}
	vacated, err := vacate(ctx, table.Table, names)
	if err != nil {
		return false, err
	}
	for partition, deleted := range names {
		result.FilesDeleted += len(deleted)
		result.Partitions[partition] = hudi.CleanPartition{Partition: partition, Policy: c.policy, Planned: deleted, Deleted: deleted, IsDeleted: vacated[partition]}
	}
	result.TimeTakenMillis = time.Since(began).Milliseconds()
	body, err := hudi.EncodeBody(&result)
	if err == nil {
		err = table.Publish(ctx, hudi.Instant{Time: c.Time, Action: hudi.ActionClean, State: hudi.Completed}, body)
	}
	if err != nil {
		return false, err
	}
	return len(vacated) > 0, table.Reload(ctx)
}

// begin names no partition to delete in the plan: Hudi, finishing it, would delete whatever had been
// written there since.
func (c *Clean) begin(ctx context.Context, table *commit.Locked) error {
	if c.pending.State == hudi.Inflight {
		return nil
	}
	plan := hudi.CleanPlan{EarliestToRetain: c.retained, LastCompletedCommit: c.lastCommit, Policy: c.policy, Version: cleanVersion, Files: map[string][]hudi.CleanFile{}}
	for partition, files := range c.Files {
		for _, f := range files {
			plan.Files[partition] = append(plan.Files[partition], hudi.CleanFile{Path: table.FS.Root().Join(partition).Join(f.Name).String()})
		}
	}
	body, err := hudi.EncodeBody(&plan)
	if err == nil && c.Time == "" {
		if c.Time, err = table.NextTime(); err == nil {
			err = table.Publish(ctx, hudi.Instant{Time: c.Time, Action: hudi.ActionClean, State: hudi.Requested}, body)
		}
	}
	if err != nil {
		return err
	}
	return table.Publish(ctx, hudi.Instant{Time: c.Time, Action: hudi.ActionClean, State: hudi.Inflight}, body)
}

// vacate removes the partitions in which replaced file groups were the last. It leaves them while any
// write is pending, which may count on their markers.
func vacate(ctx context.Context, t *hudi.Table, cleaned map[string][]string) (map[string]bool, error) {
	if slices.ContainsFunc(t.Timeline.Pending(), func(i hudi.Instant) bool { return i.Action.Writes() }) {
		return nil, nil
	}
	replaced, err := replacedBy(ctx, t, t.Timeline.Commits())
	if err != nil {
		return nil, err
	}
	var candidates []string
	for group := range replaced {
		if group.Partition != "" && len(cleaned[group.Partition]) > 0 {
			candidates = append(candidates, group.Partition)
		}
	}
	partitions, err := list(ctx, t, candidates)
	if err != nil {
		return nil, err
	}
	vacated := map[string]bool{}
	for _, p := range partitions {
		if len(p.Files) == 0 {
			vacated[p.Path] = true
		}
	}
	return vacated, hudi.ForEach(ctx, slices.Collect(maps.Keys(vacated)), func(ctx context.Context, partition string) error {
		err := t.FS.Remove(ctx, path.Join(partition, hudi.PartitionMarker))
		for err == nil && partition != "." && storage.RemoveIfEmpty(ctx, t.FS, partition) {
			partition = path.Dir(partition)
		}
		return err
	})
}

// replacedBy returns the file groups that some commits hide, each with the time of the first to do so.
func replacedBy(ctx context.Context, t *hudi.Table, commits []hudi.Instant) (map[hudi.GroupID]string, error) {
	commits = slices.DeleteFunc(slices.Clone(commits), func(i hudi.Instant) bool { return i.Action != hudi.ActionReplaceCommit })
	bodies, err := hudi.Each(ctx, commits, t.Commit)
	if err != nil {
		return nil, err
	}
	replaced := map[hudi.GroupID]string{}
	for i, body := range slices.Backward(bodies) {
		for partition, ids := range body.Replaced {
			for _, id := range ids {
				replaced[hudi.GroupID{Partition: partition, FileID: id}] = commits[i].Time
			}
		}
	}
	return replaced, nil
}
