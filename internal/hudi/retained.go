package hudi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
)

// ErrCleaned says that the cleaner has removed files of the version of a table that was asked for.
var ErrCleaned = errors.New("that version of the table has been cleaned")

// Cleaned is what some cleans have removed or are removing.
type Cleaned struct {
	table *Table
	// Files are by partition, and have no sizes.
	Files map[string][]File
}

// CleanedSince returns the work of the cleans that began after a time.
func (t *Table) CleanedSince(ctx context.Context, time string) (Cleaned, error) {
	instants, err := t.InstantsSince(ctx, time)
	if err != nil {
		return Cleaned{}, err
	}
	instants = slices.DeleteFunc(instants, func(i Instant) bool { return i.Action != ActionClean || i.Time == time })
	lists, err := Each(ctx, instants, t.cleanedNames)
	cleaned := Cleaned{table: t, Files: map[string][]File{}}
	for _, list := range lists {
		for partition, names := range list {
			for _, name := range names {
				if f, ok := ParseFileName(path.Base(name)); ok {
					cleaned.Files[partition] = append(cleaned.Files[partition], f)
				}
			}
		}
	}
	return cleaned, err
}

func (t *Table) cleanedNames(ctx context.Context, clean Instant) (map[string][]string, error) {
	names := map[string][]string{}
	if clean.State == Completed {
		done, err := t.Clean(ctx, clean)
		if err != nil {
			return nil, err
		}
		for partition, work := range done.Partitions {
			names[partition] = slices.Concat(work.Planned, work.Deleted)
		}
		return names, nil
	}
	plan, err := t.CleanPlan(ctx, clean)
	if err != nil {
		return nil, err
	}
	for partition, files := range plan.Files {
		for _, f := range files {
			names[partition] = append(names[partition], f.Path)
		}
	}
	return names, nil
}

// Check returns ErrCleaned if the slices that a view found, in the groups that are wanted, are not all
// that it had. A listing alone would show an older slice, or none, and so give wrong rows.
func (c Cleaned) Check(ctx context.Context, v *View, found []FileSlice, wanted func(GroupID) bool) error {
	bases := map[GroupID]string{}
	for _, slice := range found {
		if v.Sees(slice.BaseInstant) { // or it is only the logs on top of a compaction that the view lacks
			bases[slice.GroupID] = slice.BaseInstant
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(c.Files)) {
		for _, f := range c.Files[partition] {
			group := GroupID{PartitionDir(partition), f.FileID}
			if f.Instant < bases[group] || !v.Sees(f.Instant) || v.replaced[group] != "" || !wanted(group) {
				continue
			}
			if replaced, err := c.wasReplaced(ctx, v, group); err != nil {
				return err
			} else if !replaced {
				return fmt.Errorf("%w: %s is gone", ErrCleaned, path.Join(partition, f.Name))
			}
		}
	}
	return nil
}

// wasReplaced looks for a group among the archived replacecommits, which a view does not read.
func (c Cleaned) wasReplaced(ctx context.Context, v *View, group GroupID) (bool, error) {
	archived, err := c.table.Archived(ctx)
	for _, i := range slices.Backward(archived) {
		if i.Action != ActionReplaceCommit || !v.Sees(i.Time) {
			continue
		}
		commit, err := c.table.Commit(ctx, i)
		if err != nil || slices.Contains(commit.Replaced[group.Partition], group.FileID) {
			return err == nil, err
		}
	}
	return false, err
}
