package writer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/commit"
	"github.com/skep-lake/skep/internal/hudi/datafile"
	"github.com/skep-lake/skep/internal/hudi/index"
)

// attempt is one try at committing a buffer. It routes each row to a task, settles what needs the
// stored ordering values, places the new keys, and writes each task's file.
type attempt struct {
	opts       *Options
	layout     *layout
	rows       *buffer
	files      *snapshot
	txn        *commit.Txn
	columns    schema.Schema
	format     *datafile.Format
	recordSize int64
	scope      []string // the partitions that it writes to or replaces

	compactions, clusterings map[hudi.GroupID]string

	tasks    []*task
	byGroup  map[hudi.GroupID]*task
	homeless map[string]selection
	stampers atomic.Int32
}

// waitError says that a commit must rewrite a file group for which a table service is planned.
type waitError struct {
	group hudi.GroupID
	plan  string // its time
}

func (e *waitError) Error() string {
	return fmt.Sprintf("file group %s waits for the compaction or clustering %s; run it with skep compact or skep cluster", e.group.FileID, e.plan)
}

func (*waitError) Unwrap() error { return ErrConflict }

// plan makes the tasks. Dropped names partitions to drop.
func (a *attempt) plan(ctx context.Context, dropped []string) (err error) {
	a.clearTasks()
	if a.compactions, err = a.txn.Table.PendingCompactions(ctx); err != nil {
		return err
	}
	if a.clusterings, err = a.txn.Table.PendingClusterings(ctx); err != nil {
		return err
	}
	if err := a.survey(ctx, dropped); err != nil {
		return err
	}
	for group, plan := range a.clusterings {
		if a.opts.Operation.replaces() && slices.Contains(a.scope, group.Partition) {
			return &waitError{group, plan}
		}
	}
	if err := a.route(ctx); err != nil {
		return err
	}
	if err := a.settle(ctx); err != nil {
		return err
	}
	a.dropEmptyTasks()
	if err := a.chooseRewrites(ctx); err != nil {
		return err
	}
	a.place()
	a.dropEmptyTasks()
	for _, t := range a.tasks {
		plan := a.clusterings[t.slice.GroupID]
		if t.rewrite {
			plan = cmp.Or(plan, a.compactions[t.slice.GroupID])
		}
		if plan != "" {
			return &waitError{t.slice.GroupID, plan}
		}
	}
	return nil
}

// survey lists the partitions in scope, and meanwhile brings the index up to date.
func (a *attempt) survey(ctx context.Context, dropped []string) error {
	if a.opts.Operation == InsertOverwriteTable {
		err := a.files.listAll(ctx)
		a.scope = slices.Collect(maps.Keys(a.files.slices))
		return err
	}
	var indexing errgroup.Group
	if a.usesIndex() {
		indexing.Go(func() error { return a.files.index.Advance(ctx, a.txn.Table) })
	}
	a.scope = append(a.rows.partitions(), dropped...)
	return cmp.Or(a.files.list(ctx, a.scope), indexing.Wait())
}

func (a *attempt) clearTasks() {
	a.tasks, a.byGroup, a.homeless = nil, map[hudi.GroupID]*task{}, map[string]selection{}
}

func (a *attempt) seesAllPartitions() bool {
	return a.opts.Operation == InsertOverwriteTable || a.opts.Operation.isKeyed() && a.layout.scope.Global && a.rows.rows > 0
}

func (a *attempt) dropEmptyTasks() {
	a.tasks = slices.DeleteFunc(a.tasks, (*task).isEmpty)
	maps.DeleteFunc(a.byGroup, func(_ hudi.GroupID, t *task) bool { return t.isEmpty() })
}

// run writes the tasks' files, and returns the body of their commit.
func (a *attempt) run(ctx context.Context, avroSchema string) (*hudi.CommitMetadata, error) {
	var targets []datafile.Target
	var newPartitions []string
	for _, t := range a.tasks {
		if t.target = a.txn.Base(t.slice); !t.rewrite {
			t.target = a.txn.Log(t.slice, a.compactions[t.slice.GroupID])
		}
		if targets = append(targets, t.target); len(a.files.slices[t.slice.Partition]) == 0 {
			newPartitions = append(newPartitions, t.slice.Partition)
		}
	}
	slices.Sort(newPartitions)
	if err := a.checkNesting(newPartitions); err != nil {
		return nil, err
	}
	if err := a.txn.Mark(ctx, targets, slices.Compact(newPartitions)...); err != nil {
		return nil, err
	}
	if err := inParallel(ctx, a.opts, a.tasks, (*task).size, a.write); err != nil {
		return nil, err
	}
	var stats []hudi.WriteStat
	for _, t := range a.tasks {
		stats = append(stats, t.stats...)
	}
	body := commit.NewBody(string(a.opts.Operation), avroSchema, stats)
	if a.usesIndex() && !a.layout.changelog {
		index.Vouch(body, a.txn.Time)
	}
	if a.opts.Operation.replaces() {
		body.Replaced = map[string][]string{}
		for _, partition := range a.scope {
			body.Replaced[partition] = []string{}
			for _, slice := range a.files.slices[partition] {
				body.Replaced[partition] = append(body.Replaced[partition], slice.FileID)
			}
		}
	}
	return body, nil
}

// checkNesting refuses a partition inside another, as values that hold a slash can give. Hudi's
// listing would stop at the outer one.
func (a *attempt) checkNesting(added []string) error {
	if a.layout.spec.URLEncode || len(a.layout.spec.PartitionFields) != 1 || len(added) == 0 {
		return nil
	}
	all := map[string]bool{}
	for partition, found := range a.files.slices {
		all[partition] = len(found) > 0
	}
	for group := range a.files.index.Groups() {
		all[group.Partition] = true
	}
	for _, partition := range added {
		all[partition] = true
	}
	for partition, exists := range all {
		for outer := path.Dir(partition); exists && outer != "."; outer = path.Dir(outer) {
			if all[outer] {
				return fmt.Errorf("partition %q would lie inside partition %q, where engines would not find it", partition, outer)
			}
		}
	}
	return nil
}

// conflicts adds to the file groups that two commits must not share.
func (a *attempt) conflicts(own *hudi.CommitMetadata, newSchema bool) func(hudi.Instant, *hudi.CommitMetadata) bool {
	matters := func(partition string) bool { return a.seesAllPartitions() || slices.Contains(a.scope, partition) }
	mayDuplicate := (a.opts.Operation.isKeyed() || a.layout.buckets != nil) && (a.layout.changelog || addsKeys(own, matters))
	return func(_ hudi.Instant, other *hudi.CommitMetadata) bool {
		replaces := a.opts.Operation.replaces() || other.Replaced != nil && !other.IsTableService()
		for group := range commit.Touched(other) {
			if replaces && matters(group.Partition) {
				return true
			}
		}
		changedSchema := newSchema || other.Extra[hudi.ExtraSchema] != own.Extra[hudi.ExtraSchema]
		return !other.IsTableService() && (changedSchema || mayDuplicate && (a.layout.changelog || addsKeys(other, matters)))
	}
}

// addsKeys goes by the statistics. Flink counts all that it logs as updates, so a new log-only group counts too.
func addsKeys(body *hudi.CommitMetadata, in func(partition string) bool) bool {
	for partition, stats := range body.WriteStats {
		if slices.ContainsFunc(stats, func(s hudi.WriteStat) bool { return s.NumInserts > 0 || s.BaseFile != nil && *s.BaseFile == "" }) && in(partition) {
			return true
		}
	}
	return false
}

// record brings the snapshot up to date with the attempt, which has been committed.
func (a *attempt) record(body *hudi.CommitMetadata) {
	if a.opts.Operation.replaces() {
		a.files.forget()
		return
	}
	a.files.seen = commit.With(a.files.seen, a.txn.Completed())
	for _, t := range a.tasks {
		for _, slice := range t.written {
			a.files.record(slice)
		}
		if !t.rewrite {
			a.files.deletes[t.target.Name] = len(t.removals) > 0 && !a.layout.changelog
		}
		for _, log := range t.slice.Logs {
			if t.rewrite {
				delete(a.files.deletes, log.Name)
			}
		}
	}
	if a.usesIndex() {
		for _, t := range a.tasks {
			a.updateIndex(t)
		}
		a.files.index.Committed(a.txn.Completed(), body)
	}
}

// inParallel does work on all items, the largest first. Large ones get a core each. Small ones wait
// mostly for storage, so many run at once, unless the options set a bound.
func inParallel[T any](ctx context.Context, o *Options, items []T, size func(T) int64, work func(context.Context, T) error) error {
	type job struct {
		item T
		size int64
	}
	jobs := make([]job, len(items))
	for i, item := range items {
		jobs[i] = job{item, size(item)}
	}
	slices.SortFunc(jobs, func(x, y job) int { return cmp.Compare(y.size, x.size) })
	perCore := int64(1)
	if o.Parallelism == 0 {
		perCore = int64(max(1, hudi.MaxRequests/o.workers()))
	}
	slots := semaphore.NewWeighted(perCore * int64(o.workers()))
	group, groupCtx := errgroup.WithContext(ctx)
	for _, j := range jobs {
		weight := min(perCore, 1+j.size/(mebibyte/2))
		if slots.Acquire(groupCtx, weight) != nil {
			break
		}
		group.Go(func() error {
			defer slots.Release(weight)
			return work(groupCtx, j.item)
		})
	}
	return cmp.Or(group.Wait(), ctx.Err())
}
