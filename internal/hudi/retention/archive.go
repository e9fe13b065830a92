package retention

import (
	"bytes"
	"context"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/skep-lake/skep/internal/avro"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/commit"
	"github.com/skep-lake/skep/internal/hudi/logfile"
)

const (
	archiveSuffix = "_1-0-1"
	// archiveFileSize is the size up to which an archive file is rewritten with one more block, so that
	// the archive's folder stays quick to list.
	archiveFileSize = 256 << 10
	// blockCommits bounds a block, and the memory that the first archiving of a long timeline takes.
	blockCommits = 100
)

// archivable returns the oldest commits if enough of them may go, as far as the timeline alone tells.
func (r Rule) archivable(t *hudi.Table) []hudi.Instant {
	commits := t.Timeline.Commits()
	if len(commits) <= r.MaxCommits {
		return nil
	}
	// A clean finds its partitions in the commits of the active timeline.
	n := min(len(commits)-max(r.MinCommits, r.Counted), len(r.expired(t)))
	if saved := savepoints(t); len(saved) > 0 {
		n = min(n, countBefore(commits, saved[0].Time))
	}
	if n < r.MaxCommits-r.MinCommits {
		return nil
	}
	return commits[:n]
}

// PlanArchive returns the instants to archive, oldest first, once some cleans have run.
func (r Rule) PlanArchive(ctx context.Context, t *hudi.Table, after []*Clean) ([]hudi.Instant, error) {
	commits := r.archivable(t)
	if len(commits) == 0 {
		return nil, nil
	}
	// Only a replacecommit hides the files that it replaced.
	replaced, err := replacedBy(ctx, t, commits)
	if err != nil {
		return nil, err
	}
	var paths []string
	for group := range replaced {
		paths = append(paths, group.Partition)
	}
	partitions, err := list(ctx, t, paths)
	if err != nil {
		return nil, err
	}
	stop := t.Timeline.Commits()[len(commits)].Time
	for _, p := range partitions {
		for _, f := range p.Files {
			time := replaced[hudi.GroupID{Partition: p.Path, FileID: f.FileID}]
			if time != "" && !slices.ContainsFunc(after, func(c *Clean) bool { return slices.Contains(c.Files[p.Path], f) }) {
				stop = min(stop, time)
			}
		}
	}
	return t.Timeline.Filter(func(i hudi.Instant) bool {
		return i.Time < stop && i.State == hudi.Completed && (i.Action.Writes() || i.Action == hudi.ActionClean || i.Action == hudi.ActionRollback)
	}), nil
}

// Archive copies the one or more instants that PlanArchive returned to the archive, and then takes them
// off the timeline. If it is cut short some instants are archived twice, which readers allow for.
func Archive(ctx context.Context, table *commit.Locked, instants []hudi.Instant) error {
	kept := table.Timeline.Filter(func(i hudi.Instant) bool { return i.IsCommit() && i.Time > instants[len(instants)-1].Time })
	if err := table.UndoLateFiles(ctx, kept[0].Time); err != nil {
		return err
	}
	for some := range slices.Chunk(instants, blockCommits) {
		if err := store(ctx, table.Table, some); err != nil {
			return err
		}
		if err := remove(ctx, table.Table, some); err != nil {
			return err
		}
	}
	return nil
}

func store(ctx context.Context, t *hudi.Table, instants []hudi.Instant) error {
	entries, err := hudi.Each(ctx, instants, func(ctx context.Context, i hudi.Instant) (*hudi.ArchivedEntry, error) { return entryOf(ctx, t, i) })
	if err != nil {
		return err
	}
	var records logfile.RecordBuffer
	var schema string
	for _, entry := range entries {
		var record []byte
		if schema, record, err = avro.Marshal(entry, hudi.AvroName); err != nil {
			return err
		}
		records.Add(record)
	}
	name, data, err := lastFile(ctx, t)
	if err != nil {
		return err
	}
	file := bytes.NewBuffer(data)
	if err := records.WriteBlock(file, instants[len(instants)-1].Time, schema); err != nil {
		return err
	}
	return t.FS.WriteFile(ctx, name, file.Bytes())
}

func entryOf(ctx context.Context, t *hudi.Table, i hudi.Instant) (entry *hudi.ArchivedEntry, err error) {
	entry = &hudi.ArchivedEntry{Time: i.Time, Action: string(i.Action), State: completed, TransitionTime: t.Config.CompletionTime(i), Version: 1}
	switch i.Action {
	case hudi.ActionClean:
		entry.Clean, err = t.Clean(ctx, i)
	case hudi.ActionRollback:
		entry.Rollback, err = t.Rollback(ctx, i)
	case hudi.ActionReplaceCommit:
		entry.Replace, err = t.Commit(ctx, i)
	default:
		entry.Commit, err = t.Commit(ctx, i)
	}
	return entry, err
}

// lastFile returns the archive file to add a block to, and what it holds.
func lastFile(ctx context.Context, t *hudi.Table) (name string, data []byte, err error) {
	entries, err := t.FS.List(ctx, t.Config.ArchiveDir)
	if err != nil {
		return "", nil, err
	}
	last, hasRoom := 0, false
	for _, entry := range entries {
		number, _, _ := strings.Cut(strings.TrimPrefix(entry.Name, hudi.ArchivePrefix), "_")
		if version, err := strconv.Atoi(number); err == nil && version > last {
			last, name, hasRoom = version, path.Join(t.Config.ArchiveDir, entry.Name), entry.Size < archiveFileSize
		}
	}
	if !hasRoom {
		return path.Join(t.Config.ArchiveDir, hudi.ArchivePrefix+strconv.Itoa(last+1)+archiveSuffix), nil, nil
	}
	data, err = t.FS.ReadFile(ctx, name)
	return name, data, err
}

// remove never lets an instant look pending, nor a commit go before an older one: it would look failed.
func remove(ctx context.Context, t *hudi.Table, instants []hudi.Instant) error {
	var earlier, commits, others []string
	for _, i := range instants {
		// Without its requested file, which an earlier run may have removed, a compaction is just a commit.
		if i.RequestedAs == "" && i.Action == hudi.ActionCommit {
			earlier = append(earlier, t.InstantPath(hudi.Instant{Time: i.Time, Action: hudi.ActionCompaction, State: hudi.Inflight}))
		}
		earlier = append(earlier, t.InstantPath(i.In(hudi.Requested)), t.InstantPath(i.In(hudi.Inflight)))
		if i.IsCommit() {
			commits = append(commits, t.InstantPath(i))
		} else {
			others = append(others, t.InstantPath(i))
		}
	}
	err := hudi.ForEach(ctx, earlier, t.FS.Remove)
	for i := 0; err == nil && i < len(commits); i++ {
		err = t.FS.Remove(ctx, commits[i])
	}
	if err != nil {
		return err
	}
	return hudi.ForEach(ctx, others, t.FS.Remove)
}
