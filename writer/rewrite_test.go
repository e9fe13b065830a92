package writer

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/commit"
	"github.com/skep-lake/skep/internal/hudi/merge"
	"github.com/skep-lake/skep/internal/storage/storagetest"
)

func (f *fixture) logs() (n int) {
	_, all := f.slices("")
	for _, slice := range all {
		n += len(slice.Logs)
	}
	return n
}

func TestCompactionTriggers(t *testing.T) {
	// How many of six commits are followed by a compaction. The first writes no log.
	for _, c := range []struct {
		trigger  Trigger
		interval time.Duration
		want     int
	}{
		{AfterCommits, 1, 2}, {AfterTime, 1, 5}, {AfterTime, time.Hour, 0}, {AfterCommitsAndTime, 1, 2},
		{AfterCommitsAndTime, time.Hour, 0}, {AfterCommitsOrTime, 1, 5}, {AfterCommitsOrTime, time.Hour, 2},
	} {
		t.Run(fmt.Sprint(c.trigger, " ", c.interval), func(t *testing.T) {
			t.Parallel()
			if c.interval == 1 {
				c.interval = -time.Hour // always met, though instants run ahead of the clock
			}
			f := newFixture(t, Options{Type: MergeOnRead, Compaction: CompactionOptions{Trigger: c.trigger, Commits: 3}})
			for i := range int64(6) {
				w := f.open()
				w.opts.Compaction.Interval = c.interval
				put(t, w, []row{{1, "a", i, ""}})
				check(t, w.Close(t.Context()))
			}
			same(t, "compactions", f.count(hudi.ActionCommit, hudi.Completed), c.want)
			f.has("1|a|5|")
		})
	}
}

func TestTheCountTriggerOutlivesArchiving(t *testing.T) {
	t.Parallel()
	f := newFixture(t, short(Options{Type: MergeOnRead, Compaction: CompactionOptions{Commits: 7}}))
	f.churn("a", 6)
	same(t, "logs after six commits", f.logs(), 5)
	f.churn("a", 1)
	same(t, "logs after seven", f.logs(), 0)
	same(t, "commits on the timeline", len(f.table().Timeline.Commits()), 3)
}

func TestTheTimeTriggerOutlivesArchiving(t *testing.T) {
	t.Parallel()
	f := newFixture(t, short(Options{Type: MergeOnRead, Compaction: CompactionOptions{Trigger: AfterTime}}))
	f.churn("a", 2)
	compacted := must(f.open().Compact(t.Context()))(t)[0].Instant
	f.churn("a", 8)
	same(t, "the compaction is archived", f.table().Timeline.Precedes(compacted), true)
	same(t, "the trigger counts from", lastCompaction(f.table()), compacted)
}

// Trap: logs written while a compaction is pending belong to its slice, and rows keep their commit times.
func TestAnOfflinePlanWaitsAndLosesNoLaterWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t, short(Options{Type: MergeOnRead, Compaction: CompactionOptions{Offline: true, Commits: 2}}))
	f.serve(row{1, "a", 1, "base"}, row{2, "a", 1, "base"}, row{3, "a", 1, "base"})
	f.serve(row{2, "a", 2, "planned"})
	for i := range int64(6) {
		f.serve(row{3, "a", 2 + i, "later"})
	}
	same(t, "plans", f.count(hudi.ActionCompaction, hudi.Requested), 1)
	columns := []string{hudi.ColCommitTime, hudi.ColCommitSeqno, "id", "v"}
	before := f.lines("", columns...)
	same(t, "compactions", len(must(f.open().Compact(t.Context()))(t)), 2)
	same(t, "logs", f.logs(), 0)
	f.has("1|a|1|base", "2|a|2|planned", "3|a|7|later")
	if diff := differences(before, f.lines("", columns...)); diff != "" {
		t.Error(diff)
	}
}

// Trap: without a file of no rows, the deleted ones would stay.
func TestCompactionWritesAnEmptyFile(t *testing.T) {
	for name, changelog := range map[string]bool{"plain": false, "changelog": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, Options{Type: MergeOnRead, Changelog: changelog})
			f.put([]row{{1, "a", 1, ""}})
			f.put([]row{{1, "a", 2, ""}}, WithKinds([]batch.RowKind{batch.Delete}))
			same(t, "files written", len(must(f.open().Compact(t.Context()))(t)[0].Outputs), 1)
			same(t, "logs", f.logs(), 0)
			f.has()
		})
	}
}

func TestCompactionInSeveralPassesGivesTheSameRows(t *testing.T) {
	t.Parallel()
	f, random := newFixture(t, Options{Type: MergeOnRead, Index: BucketIndex, Buckets: 1}), rand.New(rand.NewPCG(4, 0))
	for commit := range 3 {
		rows, kinds := make([]row, 4000), make([]batch.RowKind, 4000)
		for i := range rows {
			rows[i] = row{random.Int64N(6000), "a", random.Int64N(3), fmt.Sprint(commit)}
			if commit == 2 {
				kinds[i] = batch.Delete
			}
		}
		f.put(rows, WithKinds(kinds))
	}
	want, keys := f.lines(""), map[int64][]string{}
	for _, memory := range []int64{0, 1} {
		f := f.clone()
		f.opts.Compaction.Memory = memory
		must(f.open().Compact(t.Context()))(t)
		same(t, "logs", f.logs(), 0)
		f.has(want...)
		view, all := f.slices("")
		for rows, err := range merge.Read(t.Context(), view, all[0], merge.Options{Columns: schema.Schema{keyField}}) {
			check(t, err)
			keys[memory] = append(keys[memory], linesOf(rows)...)
		}
	}
	same(t, "the keys are in the order of one pass", slices.Equal(keys[0], keys[1]), false)
}

// Readers set a log record against the old base file until the compaction of the delete has completed.
func TestAKeyComesBackWhileItsDeleteWaitsForCompaction(t *testing.T) {
	forShapes(t, []string{"mor", "mor bucket"}, func(t *testing.T, f *fixture) {
		f.opts.Compaction = CompactionOptions{Offline: true, Commits: 3}
		w := f.open()
		put(t, w, []row{{1, "a", 7, "old"}})
		put(t, w, []row{{1, "a", 7, "old"}})
		put(t, w, []row{{1, "a", 7, ""}}, WithKinds([]batch.RowKind{batch.Delete}))
		same(t, "plans", f.count(hudi.ActionCompaction, hudi.Requested), 1)
		put(t, w, []row{{1, "a", 2, "back"}})
		f.has("1|a|2|back")
	})
}

func TestTargetIOLeavesTheRestToLaterPlans(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{Type: MergeOnRead, Compaction: CompactionOptions{Commits: 2, TargetIO: 1}})
	f.serve(row{1, "a", 1, ""}, row{2, "b", 1, ""})
	f.serve(row{1, "a", 2, ""}, row{2, "b", 2, strings.Repeat("long", 100)})
	same(t, "logs after the first plan", f.logs(), 1)
	same(t, "files where the log was larger", len(f.stored("part=b")), 3)
	f.serve(row{3, "c", 1, ""})
	f.serve(row{4, "d", 1, ""})
	same(t, "logs after the second plan", f.logs(), 0)
}

func TestAPlanThatIsStillEmptyIsNotCompleted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shapes["mor"])
	f.publish(f.churn("a", 2)[1]+"1.compaction.requested", nil)
	_, err := f.open().Compact(t.Context())
	wantError(t, err, "compaction.requested is empty")
	same(t, "plans", f.count(hudi.ActionCompaction, hudi.Requested), 1)
}

func TestNoPlanIsMadeAboveAPendingWrite(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{Type: MergeOnRead, Compaction: CompactionOptions{Commits: 2}})
	f.churn("a", 1)
	txn := must(must(commit.New(f.files, commit.Options{}).Lock(t.Context()))(t).Begin(t.Context(), hudi.ActionDeltaCommit))(t)
	txn.UnlockAfter(t.Context(), 0)
	f.churn("a", 2)
	w := f.open()
	w.opts.Lock.Wait = time.Millisecond
	_, err := w.Compact(t.Context())
	wantError(t, err, "still at work on the deltacommit "+txn.Time)
	same(t, "logs", f.logs(), 2)
	txn.Abort(t.Context())
	f.churn("a", 1)
	same(t, "logs once it has ended", f.logs(), 0)
}

// Trap: plain inserts leave real duplicates.
func TestClusteringSortsWithinItsMemoryAndKeepsEveryRow(t *testing.T) {
	for name, memory := range map[string]int64{"in memory": 0, "spilled": 32 << 10} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f, random := newFixture(t, Options{Operation: Insert}), rand.New(rand.NewPCG(1, 2))
			for range 6 {
				rows := make([]row, 500)
				for i := range rows {
					rows[i] = row{random.Int64N(1000), "a", random.Int64N(1000), fmt.Sprint("v", random.IntN(9))}
				}
				f.serve(rows...)
			}
			columns := []string{hudi.ColCommitTime, hudi.ColCommitSeqno, hudi.ColRecordKey, "ts", "v"}
			before := f.lines("", columns...)
			f.opts.BufferMemory, f.opts.Clustering = memory, ClusteringOptions{SortBy: []string{"V", "ts"}, TargetFileSize: 40 << 10}
			done := must(f.open().Cluster(t.Context()))(t)[0]
			if diff := differences(before, f.lines("", columns...)); diff != "" || len(done.Inputs) != 6 || len(done.Outputs) < 2 {
				t.Errorf("%d files became %d, and the rows changed by:\n%s", len(done.Inputs), len(done.Outputs), diff)
			}
			view, all := f.slices("")
			for _, slice := range all {
				var rows []row
				adapter := must(batch.StructsFor[row](must(view.Table.Schema(t.Context(), ""))(t).Columns))(t)
				for b, err := range merge.Read(t.Context(), view, slice, merge.Options{Columns: adapter.Schema()}) {
					check(t, err)
					rows = must(adapter.Read(rows, b))(t)
				}
				if !slices.IsSortedFunc(rows, func(a, b row) int { return cmp.Or(cmp.Compare(a.V, b.V), cmp.Compare(a.TS, b.TS)) }) || slice.Size() > 50<<10 {
					t.Errorf("a file of %d bytes is out of order or too large", slice.Size())
				}
			}
		})
	}
}

func TestClusteringFilters(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{Operation: Insert})
	for range 2 {
		f.serve(row{Part: "01"}, row{Part: "02"}, row{Part: "03"}, row{Part: "11"})
	}
	const mode, strategy = "clustering.plan.partition.filter.mode=", " clustering.plan.strategy."
	for text, want := range map[string]string{
		"":                   "01 02 03 11",
		mode + "RECENT_DAYS": "03 11",
		mode + "RECENT_DAYS" + strategy + "daybased.lookback.partitions=1" + strategy + "daybased.skipfromlatest.partitions=1": "03",
		mode + "SELECTED_PARTITIONS" + strategy + "cluster.begin.partition=02" + strategy + "cluster.end.partition=part=03":    "02 03",
		mode + "SELECTED_PARTITIONS" + strategy + "cluster.end.partition=02":                                                   "01 02",
		strategy + "partition.regex.pattern=0|0[13]":                                                                           "01 03",
		strategy + "partition.regex.pattern=part=1.":                                                                           "11",
		strategy + "partition.selected=part=02,11":                                                                             "02 11",
		strategy + "target.file.max.bytes=1":                                                                                   "",
	} {
		opts := f.opts
		check(t, opts.Parse(optionsIn(text)))
		var got []string
		for _, result := range must(must(f.tryOpen(f.files, opts))(t).Preview(t.Context(), Clustering))(t) {
			for _, file := range result.Inputs {
				got = append(got, strings.TrimPrefix(path.Dir(file.Path), "part="))
			}
		}
		same(t, text, strings.Join(slices.Compact(got), " "), want)
	}
	f.opts.Clustering.SmallFileLimit = 100
	same(t, "plans for files above the limit", len(must(f.open().Preview(t.Context(), Clustering))(t)), 0)
	f.opts.Clustering.SortBy = []string{"nope"}
	_, err := f.open().Cluster(t.Context())
	wantError(t, err, "cannot sort by nope")
}

func TestBucketsAreNotClustered(t *testing.T) {
	t.Parallel()
	f := newFixture(t, shapes["cow bucket"])
	f.churn("a", 1)
	_, err := f.open().Cluster(t.Context())
	wantError(t, err, "bucket index")
}

func TestAWriteThatNeedsAPlannedGroupRunsThePlan(t *testing.T) {
	t.Parallel()
	start := newFixture(t, Options{Operation: Insert, Clustering: ClusteringOptions{Schedule: true, Commits: 2}})
	start.serve(row{1, "a", 1, ""})
	start.serve(row{2, "a", 1, ""})
	start.serve(row{3, "a", 1, ""})
	same(t, "plans", start.count(hudi.ActionReplaceCommit, hudi.Requested), 1)
	start.opts.Operation, start.opts.Clustering = Upsert, ClusteringOptions{}

	f := start.clone()
	f.serve(row{1, "a", 2, "updated"})
	f.has("1|a|2|updated", "2|a|1|", "3|a|1|")
	same(t, "clusterings", f.count(hudi.ActionReplaceCommit, hudi.Completed), 1)

	f = start.clone()
	must(f.open().DropPartitions(t.Context(), "part=a"))(t)
	must(f.open().Cluster(t.Context()))(t)
	f.has()
}

func TestAnIdleWriterCompactsWhenTheTimeHasCome(t *testing.T) {
	t.Parallel()
	for trigger, want := range map[Trigger]int{AfterTime: 0, AfterCommitsOrTime: 0, AfterCommitsAndTime: 1, AfterCommits: 1} {
		synctest.Test(t, func(t *testing.T) {
			f := newFixture(t, Options{Type: MergeOnRead, Compaction: CompactionOptions{Trigger: trigger}})
			w := f.open()
			put(t, w, []row{{1, "a", 1, "old"}})
			put(t, w, []row{{1, "a", 2, "new"}})
			put(t, w, []row{{2, "b", 1, "no log"}})
			time.Sleep(59 * time.Minute)
			same(t, "logs before the hour", f.logs(), 1)
			time.Sleep(2 * time.Minute)
			same(t, "logs after it, by "+string(trigger), f.logs(), want)
			f.has("1|a|2|new", "2|b|1|no log")
		})
	}
}

func TestPlansLeaveTheGroupsOfAPendingLogCompactionAlone(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, Options{Type: MergeOnRead}), t.Context()
	f.put([]row{{1, "a", 1, "old"}, {2, "b", 1, "old"}})
	last := f.put([]row{{1, "a", 2, "new"}, {2, "b", 2, "new"}}).Instant
	_, all := f.slices("")
	taken, _ := operationOn(all[0])
	f.publish(last+"1.logcompaction.requested", must(hudi.EncodeBody(&hudi.CompactionPlan{Operations: []hudi.CompactionOperation{taken}}))(t))
	f.put([]row{{1, "a", 3, "newer"}})
	must(f.open().Compact(ctx))(t)
	same(t, "logs that are left", f.logs(), 2)
	f.has("1|a|3|newer", "2|b|2|new")
}

func TestAStreamOfNewKeysListsTheTableOnlyWhenItsTriggerIsFirstMet(t *testing.T) {
	t.Parallel()
	f, listings := newFixture(t, Options{Type: MergeOnRead}), 0
	f.serve(row{0, "quiet", 1, ""})
	for i := range int64(2 * lookEvery) {
		if slices.Contains(f.trace(row{i + 1, "a", 1, ""}), storagetest.Op{Method: "List", Name: "part=quiet"}) {
			listings++
		}
	}
	same(t, "listings", listings, 1)
}
