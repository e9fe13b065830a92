package writer

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/commit"
	"github.com/skep-lake/skep/internal/hudi/datafile"
)

const (
	// propLastCompaction keeps the time that a trigger counts from, once its instant is archived.
	propLastCompaction = "skep.compaction.last"
	// extraComplete, in a plan, says that it left no log out, so the next need only look where logs were
	// written since.
	extraComplete = "skep.complete"
	// compactionVersion is the one whose plans have bare file names.
	compactionVersion = 2
)

// compactor merges each file slice that has logs into a new base file of its group.
type compactor struct {
	opts    *Options
	hasLogs bool
}

func (compactor) service() Service { return Compaction }

func (c compactor) isAsync() bool { return c.hasLogs && !c.opts.Compaction.Offline }

func (compactor) pending(_ context.Context, table *hudi.Table) ([]hudi.Instant, error) {
	return table.Timeline.Filter(func(i hudi.Instant) bool { return i.Action == hudi.ActionCompaction && i.State != hudi.Completed }), nil
}

// lastCompaction returns when the last compaction was planned or, before the first, the table's first commit.
func lastCompaction(table *hudi.Table) string {
	first := ""
	for _, i := range slices.Backward(table.Timeline.Instants) {
		if isCompaction(i) {
			return i.Time
		} else if i.IsCommit() {
			first = i.Time
		}
	}
	return cmp.Or(table.Config.Properties[propLastCompaction], first)
}

// isCompaction holds for a merge-on-read table, whose writes are deltacommits.
func isCompaction(i hudi.Instant) bool {
	return i.Action == hudi.ActionCompaction || i.Action == hudi.ActionCommit
}

func deltaCommitsSince(table *hudi.Table, time string) []hudi.Instant {
	return table.Timeline.Filter(func(i hudi.Instant) bool { return i.IsCommit() && i.Action == hudi.ActionDeltaCommit && i.Time >= time })
}

func isLog(stat hudi.WriteStat) bool { return path.Ext(stat.Path) != hudi.BaseExtension }

// progress returns how many commits and how much time the trigger has counted, if plans are made at all.
func (c compactor) progress(table *hudi.Table) (commits int, elapsed time.Duration, ok bool) {
	since := lastCompaction(table)
	began, err := table.Config.ParseTime(since)
	return len(deltaCommitsSince(table, since)), time.Since(began), err == nil && c.hasLogs && !c.opts.Compaction.NoSchedule
}

func (c compactor) isTriggered(table *hudi.Table) bool {
	commits, elapsed, ok := c.progress(table)
	o := c.opts.Compaction
	byCount, byTime := commits >= o.Commits, elapsed >= o.Interval
	return ok && map[Trigger]bool{AfterCommits: byCount, AfterTime: byTime, AfterCommitsAndTime: byCount && byTime, AfterCommitsOrTime: byCount || byTime}[o.Trigger]
}

func (c compactor) isDue(ctx context.Context, table *hudi.Table) (bool, error) {
	if !c.isTriggered(table) {
		return false, nil
	}
	commits, _, _ := c.progress(table)
	justMet := commits == c.opts.Compaction.Commits
	worth, err := isWorthLooking(ctx, table, justMet, isLog)
	if !worth || justMet || c.opts.Compaction.Trigger != AfterCommits {
		return worth, err
	}
	// Older logs have had their look, so a stream of new keys need not list the table again and again.
	recent := deltaCommitsSince(table, lastCompaction(table))
	partitions, err := loggedBy(ctx, table, recent[max(0, len(recent)-2*lookEvery):])
	return len(partitions) > 0, err
}

// dueIn returns when to look at a trigger that goes by time, if no commit comes first.
func (c compactor) dueIn(table *hudi.Table) (wait time.Duration, timed bool) {
	o := c.opts.Compaction
	if o.Trigger == AfterCommits {
		return 0, false
	}
	_, elapsed, ok := c.progress(table)
	if wait = o.Interval - elapsed; wait <= 0 { // the commit has had its look
		wait = o.Interval
	}
	return wait, ok
}

// logged lists the partitions that may have logs.
func (compactor) logged(ctx context.Context, table *hudi.Table, asked bool) ([]hudi.Partition, error) {
	last, _ := table.Timeline.Find(lastCompaction(table))
	complete := false
	if !asked && last.RequestedAs == hudi.ActionCompaction {
		plan, err := table.CompactionPlan(ctx, last)
		if err != nil {
			return nil, err
		}
		complete = plan.Extra[extraComplete] != ""
	}
	if !complete {
		return table.Walk(ctx, []string{""}, nil)
	}
	partitions, err := loggedBy(ctx, table, deltaCommitsSince(table, last.Time))
	if err != nil {
		return nil, err
	}
	return hudi.Each(ctx, partitions, table.ListPartition)
}

// loggedBy returns the partitions in which some commits wrote logs.
func loggedBy(ctx context.Context, table *hudi.Table, commits []hudi.Instant) ([]string, error) {
	bodies, err := hudi.Each(ctx, commits, table.Commit)
	if err != nil {
		return nil, err
	}
	var partitions []string
	for _, body := range bodies {
		for partition, stats := range body.WriteStats {
			if slices.ContainsFunc(stats, isLog) {
				partitions = append(partitions, partition)
			}
		}
	}
	slices.Sort(partitions)
	return slices.Compact(partitions), nil
}

func logSize(slice hudi.FileSlice) int64 { return hudi.FileSlice{Logs: slice.Logs}.Size() }

// plan takes the slices with the most log bytes first, up to the one that reaches the bound on I/O.
func (c compactor) plan(ctx context.Context, table *hudi.Table, asked bool) (*plan, error) {
	if !c.hasLogs {
		return nil, nil
	}
	partitions, err := c.logged(ctx, table, asked)
	if err != nil {
		return nil, err
	}
	candidates, skipped, err := unplanned(ctx, table, partitions)
	if candidates = slices.DeleteFunc(candidates, func(s hudi.FileSlice) bool { return len(s.Logs) == 0 }); err != nil || len(candidates) == 0 {
		return nil, err
	}
	slices.SortStableFunc(candidates, func(a, b hudi.FileSlice) int { return cmp.Compare(logSize(b), logSize(a)) })
	body := hudi.CompactionPlan{Version: compactionVersion}
	for left := c.opts.Compaction.TargetIO; left > 0 && len(body.Operations) < len(candidates); {
		operation, io := operationOn(candidates[len(body.Operations)])
		body.Operations, left = append(body.Operations, operation), left-io
	}
	if !skipped && len(body.Operations) == len(candidates) {
		body.Extra = map[string]string{extraComplete: "true"}
	}
	p := &plan{inputs: candidates[:len(body.Operations)], action: hudi.ActionCompaction}
	p.body, err = hudi.EncodeBody(&body)
	return p, err
}

// operationOn also returns about how many bytes it will read and write.
func operationOn(slice hudi.FileSlice) (op hudi.CompactionOperation, io int64) {
	op = hudi.CompactionOperation{BaseInstant: slice.BaseInstant, FileID: slice.FileID, Partition: slice.Partition}
	read, written := slice.Size(), logSize(slice)
	if slice.Base != nil {
		op.BaseFile, written = slice.Base.Name, slice.Base.Size
	}
	for _, log := range slice.Logs {
		op.LogFiles = append(op.LogFiles, log.Name)
	}
	op.Metrics = map[string]float64{
		"TOTAL_LOG_FILES": float64(len(slice.Logs)), "TOTAL_LOG_FILES_SIZE": float64(logSize(slice)),
		"TOTAL_IO_READ_MB": float64(read / mebibyte), "TOTAL_IO_WRITE_MB": float64(written / mebibyte), "TOTAL_IO_MB": float64((read + written) / mebibyte),
	}
	return op, read + written
}

func (c compactor) load(ctx context.Context, view *hudi.View, instant hudi.Instant) (*plan, error) {
	body, err := view.Table.CompactionPlan(ctx, instant)
	if err != nil {
		return nil, err
	} else if len(body.Operations) == 0 { // Hudi may create the file first and fill it after
		return nil, fmt.Errorf("the plan %s is empty; if nothing is writing it, delete it", view.Table.InstantPath(instant.In(hudi.Requested)))
	}
	var ids []hudi.GroupID
	for _, op := range body.Operations {
		ids = append(ids, hudi.GroupID{Partition: op.Partition, FileID: op.FileID})
	}
	groups, err := groupsOf(ctx, view, ids)
	if err != nil {
		return nil, err
	}
	p := &plan{}
	for i, op := range body.Operations {
		slice, err := plannedSlice(groups[ids[i]], op, instant.Time)
		if err != nil {
			return nil, err
		}
		p.inputs = append(p.inputs, slice)
	}
	p.run = func(ctx context.Context, r *rewriting) (*hudi.CommitMetadata, error) { return c.run(ctx, r, p.inputs) }
	return p, nil
}

// plannedSlice goes by the listing, which also has the rollback blocks written since the plan. A planned
// log that is gone stays in, for the merge to find out whether a commit counted on it.
func plannedSlice(group hudi.FileGroup, op hudi.CompactionOperation, time string) (slice hudi.FileSlice, err error) {
	group.Slices = slices.DeleteFunc(slices.Clone(group.Slices), func(s hudi.FileSlice) bool { return s.BaseInstant >= time })
	if len(group.Slices) > 0 {
		slice = group.Latest()
	}
	if slice.BaseInstant != op.BaseInstant || op.BaseFile != "" && slice.Base == nil {
		return slice, fmt.Errorf("file group %s in partition %q no longer has the planned slice %s", op.FileID, op.Partition, op.BaseInstant)
	}
	for _, name := range op.LogFiles {
		log, ok := hudi.ParseFileName(path.Base(name))
		if ok && !slices.ContainsFunc(slice.Logs, func(f hudi.File) bool { return f.Name == log.Name }) {
			slice.Logs = append(slice.Logs, log)
		}
	}
	return slice, nil
}

func (c compactor) run(ctx context.Context, r *rewriting, inputs []hudi.FileSlice) (*hudi.CommitMetadata, error) {
	targets, stats, jobs := make([]datafile.Target, len(inputs)), make([]hudi.WriteStat, len(inputs)), make([]int, len(inputs))
	for i, slice := range inputs {
		targets[i], jobs[i] = r.txn.Base(slice), i
	}
	if err := r.txn.Mark(ctx, targets); err != nil {
		return nil, err
	}
	bound := &Options{Parallelism: c.opts.Compaction.Parallelism}
	err := inParallel(ctx, bound, jobs, func(i int) int64 { return compressionRatio * inputs[i].Size() }, func(ctx context.Context, i int) (err error) {
		stats[i], err = r.compact(ctx, inputs[i], targets[i])
		return err
	})
	body := commit.NewBody(hudi.OpCompact, r.schema.Avro, stats)
	body.Compacted = true
	return body, err
}

// compact writes a file even if no row is left, or the old slice would count.
func (r *rewriting) compact(ctx context.Context, slice hudi.FileSlice, target datafile.Target) (stat hudi.WriteStat, err error) {
	file, err := r.format.CreateBase(ctx, r.txn.Files(), target)
	if err != nil {
		return stat, err
	}
	defer file.Abort()
	for rows, err := range r.read(ctx, slice) {
		if err == nil {
			err = file.Write(rows)
		}
		if err != nil {
			return stat, err
		}
	}
	stat, err = file.Close()
	stat.TotalLogFilesCompacted, stat.TotalLogSizeCompacted = int64(len(slice.Logs)), logSize(slice)
	return stat, err
}
