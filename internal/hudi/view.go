package hudi

import (
	"context"
	"path"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/skep-lake/skep/internal/panics"
)

// GroupID names a file group.
type GroupID struct{ Partition, FileID string }

// FileSlice is one version of a file group: at most one base file, and the logs written on top of it.
type FileSlice struct {
	GroupID
	// BaseInstant is the time of the base file, of the compaction that will write it, or of the first log.
	BaseInstant string
	Base        *File
	Logs        []File // oldest first
}

// Path returns where one of the slice's files is, from the table's root.
func (s FileSlice) Path(f File) string { return path.Join(s.Partition, f.Name) }

// Size returns the bytes in the slice's files.
func (s FileSlice) Size() int64 {
	var size int64
	if s.Base != nil {
		size = s.Base.Size
	}
	for _, log := range s.Logs {
		size += log.Size
	}
	return size
}

// FileGroup is the versions of one set of rows.
type FileGroup struct {
	GroupID
	// Slices are oldest first, and there is at least one. Until table version 8, logs written while a
	// compaction is pending are in a slice of their own, with no base file.
	Slices []FileSlice
	// ReplacedAt is the time of the replacecommit that hides the group, or "".
	ReplacedAt string
}

// Latest returns the files that hold the group's rows: the newest base file and all logs since, across
// a pending compaction too.
func (g FileGroup) Latest() FileSlice {
	first := len(g.Slices) - 1
	for first > 0 && g.Slices[first].Base == nil {
		first--
	}
	latest := g.Slices[first]
	for _, later := range g.Slices[first+1:] {
		latest.Logs = slices.Concat(latest.Logs, later.Logs)
	}
	return latest
}

// View is a table as some of its commits leave it. It may be used concurrently.
//
// It goes by the names of files, and corrects that by the commits that it has read: the last one and
// the replacecommits. Reading them all would make each query's cost grow with the table's history.
type View struct {
	Table *Table

	includes   func(time string) bool
	lastCommit string // on the active timeline
	replaced   map[GroupID]string
	rolledBack []string // as entries of PropUndone
	listed     func() listed
}

// View returns the table as of an instant time, or with all its commits if that is "". It does not
// check that the files of a past time are still there.
func (t *Table) View(ctx context.Context, asOf string) (*View, error) {
	return t.view(ctx, upTo(asOf), 1)
}

// ScanView is View for a read of the whole table, which can afford to read more of the last commits.
func (t *Table) ScanView(ctx context.Context, asOf string) (*View, error) {
	return t.view(ctx, upTo(asOf), MaxRequests)
}

// ViewOf returns the table with only the commits whose times includes accepts.
func (t *Table) ViewOf(ctx context.Context, includes func(time string) bool) (*View, error) {
	return t.view(ctx, includes, 1)
}

func upTo(asOf string) func(time string) bool {
	return func(time string) bool { return asOf == "" || time <= asOf }
}

func (t *Table) view(ctx context.Context, includes func(time string) bool, lastCommits int) (*View, error) {
	v := &View{Table: t, includes: includes, replaced: map[GroupID]string{}}
	var read []Instant // the latest first
	for _, i := range slices.Backward(t.Timeline.Commits()) {
		// A replacecommit is archived only once the files that it replaced are gone.
		if includes(i.Time) && (len(read) < lastCommits && !t.Timeline.Precedes(i.Time) || i.Action == ActionReplaceCommit) {
			read = append(read, i)
		}
		if includes(i.Time) {
			v.lastCommit = max(v.lastCommit, i.Time)
		}
	}
	var commits []*CommitMetadata
	group, ctx := errgroup.WithContext(ctx)
	group.Go(panics.Caught(func() (err error) { commits, err = Each(ctx, read, t.Commit); return err }))
	group.Go(panics.Caught(func() (err error) { v.rolledBack, err = t.RolledBack(ctx); return err }))
	if err := group.Wait(); err != nil {
		return nil, err
	}
	for i, commit := range commits {
		for partition, ids := range commit.Replaced {
			for _, id := range ids {
				v.replaced[GroupID{PartitionDir(partition), id}] = read[i].Time
			}
		}
	}
	v.listed = sync.OnceValue(func() listed { return listedBy(read, commits) })
	return v, nil
}

// Sees reports whether what was written at a time is part of the view.
func (v *View) Sees(time string) bool {
	return v.includes(time) && v.Table.Timeline.IsCommitted(time) && !slices.Contains(v.rolledBack, time)
}

func (v *View) isUndone(entry string) bool {
	return v.Table.Timeline.undone[entry] || slices.Contains(v.rolledBack, entry)
}

// Slices lists a partition and returns the latest slice of each file group that is not replaced.
// A file that should be there is in its slice as Missing, so that an older one cannot pass for it.
func (v *View) Slices(ctx context.Context, partition string) ([]FileSlice, error) {
	listed, err := v.Table.ListPartition(ctx, partition)
	if err != nil {
		return nil, err
	}
	return v.SlicesIn(ctx, listed)
}

// SlicesIn is Slices for a partition that is listed already.
func (v *View) SlicesIn(ctx context.Context, p Partition) ([]FileSlice, error) {
	groups, err := v.GroupsIn(ctx, v.withMissing(p))
	var latest []FileSlice
	for _, group := range groups {
		if group.ReplacedAt == "" {
			latest = append(latest, group.Latest())
		}
	}
	return latest, err
}

// Groups lists a partition and returns its file groups with all their slices, replaced ones too.
func (v *View) Groups(ctx context.Context, partition string) ([]FileGroup, error) {
	listed, err := v.Table.ListPartition(ctx, partition)
	if err != nil {
		return nil, err
	}
	return v.GroupsIn(ctx, listed)
}

// GroupsIn is Groups for a partition that is listed already.
func (v *View) GroupsIn(ctx context.Context, p Partition) ([]FileGroup, error) {
	var groups []FileGroup
	for files := p.Files; len(files) > 0; {
		n := 1
		for n < len(files) && files[n].FileID == files[0].FileID {
			n++
		}
		group := FileGroup{GroupID: GroupID{p.Path, files[0].FileID}}
		group.ReplacedAt = v.replaced[group.GroupID]
		own, err := v.withoutStrays(ctx, files[:n])
		if err != nil {
			return nil, err
		}
		if !v.Table.Config.HasCompletionTimes() {
			v.sliceByName(&group, own)
		} else if err := v.sliceByCompletion(ctx, &group, own); err != nil {
			return nil, err
		}
		if len(group.Slices) > 0 {
			groups = append(groups, group)
		}
		files = files[n:]
	}
	return groups, nil
}

// slice returns the group's slice of a time, which is added if it is not the last one.
func (g *FileGroup) slice(time string) *FileSlice {
	if n := len(g.Slices); n == 0 || g.Slices[n-1].BaseInstant != time {
		g.Slices = append(g.Slices, FileSlice{GroupID: g.GroupID, BaseInstant: time})
	}
	return &g.Slices[len(g.Slices)-1]
}

// sliceByName puts each log in the slice that it names. Which of its blocks count is decided on reading.
func (v *View) sliceByName(group *FileGroup, files []File) {
	for _, f := range files {
		switch {
		case !f.IsLog() && v.Sees(f.Instant):
			group.slice(f.Instant).Base = &f
		case f.IsLog() && (v.Sees(f.Instant) || v.seesLogsOver(f.Instant)):
			slice := group.slice(f.Instant)
			slice.Logs = append(slice.Logs, f)
		}
	}
}

// seesLogsOver reports whether a time is that of a compaction on top of which the view's commits may
// have logged, though the view lacks the compaction itself.
func (v *View) seesLogsOver(time string) bool {
	instant, _ := v.Table.Timeline.Find(time)
	return instant.In(Requested).Action == ActionCompaction && (v.includes(time) || time < v.lastCommit)
}

// sliceByCompletion puts each log in the last slice that began before the log's commit completed.
func (v *View) sliceByCompletion(ctx context.Context, group *FileGroup, files []File) error {
	for _, f := range files {
		if !f.IsLog() && v.Sees(f.Instant) {
			group.slice(f.Instant).Base = &f
		}
	}
	for _, f := range files {
		if !f.IsLog() || !v.Sees(f.Instant) {
			continue
		}
		completed := f.Instant
		if n := len(group.Slices); n > 0 && completed < group.Slices[n-1].BaseInstant {
			var err error
			if completed, err = v.Table.completionOf(ctx, f.Instant); err != nil {
				return err
			}
		}
		at := len(group.Slices) - 1
		for at >= 0 && group.Slices[at].BaseInstant > completed {
			at--
		}
		if at < 0 {
			at = 0
			group.Slices = slices.Insert(group.Slices, 0, FileSlice{GroupID: group.GroupID, BaseInstant: f.Instant})
		}
		group.Slices[at].Logs = append(group.Slices[at].Logs, f)
	}
	return nil
}

// completionOf returns when a commit completed. One from before the table's upgrade to version 8
// has only its own time.
func (t *Table) completionOf(ctx context.Context, time string) (string, error) {
	instant, _, err := t.findAnywhere(ctx, time)
	return max(time, instant.Completed), err
}
