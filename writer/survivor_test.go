package writer

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/commit"
	"github.com/skep-lake/skep/internal/hudi/keygen"
)

func (f *fixture) rollBackDead() {
	f.t.Helper()
	locked := must(commit.New(f.files, commit.Options{}).Lock(f.t.Context()))(f.t)
	defer locked.Unlock(f.t.Context())
	check(f.t, locked.RollBackDead(f.t.Context()))
}

func TestFilesWrittenAfterTheirRollbackNeverCount(t *testing.T) {
	forShapes(t, []string{"cow", "mor"}, func(t *testing.T, f *fixture) {
		ctx := t.Context()
		f.opts = short(f.opts)
		f.opts.Compaction.NoSchedule = true
		f.put([]row{{1, "a", 1, "old"}})
		before := f.stored("")
		f.die([]row{{1, "a", 2, "lost"}, {2, "b", 2, "lost"}})
		failed, late := f.table().Timeline.Pending()[0].Time, map[string][]byte{}
		for _, name := range f.stored("") {
			if !slices.Contains(before, name) {
				late[name] = must(f.files.ReadFile(ctx, name))(t)
			}
		}
		f.rollBackDead()
		// It also began a file group that it marked only after the rollback.
		extra := "part=b/" + hudi.BaseFileName(commit.NewGroup("").FileID, "0-1-0", failed)
		late[extra] = must(f.files.ReadFile(ctx, before[0]))(t)
		late[".hoodie/.temp/"+failed+"/MARKERS1"] = []byte(extra + ".marker.CREATE\n")
		for name, data := range late {
			check(t, f.files.WriteFile(ctx, name, data))
		}

		w := f.open() // which lists the late files
		for i := 0; i < 20 && !f.table().Timeline.Precedes(failed); i++ {
			put(t, w, []row{{3, "c", 1, "next"}})
			must(w.Clean(ctx))(t)
		}
		same(t, "archived past it", f.table().Timeline.Precedes(failed), true)
		f.has("1|a|1|old", "3|c|1|next")
		put(t, w, []row{{4, "a", 1, "added"}})
		f.has("1|a|1|old", "3|c|1|next", "4|a|1|added")
	})
}

func TestArchivingKeepsTheFilesOfAPlanThatWasRunAgain(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, short(Options{Operation: Insert})), t.Context()
	f.put([]row{{1, "a", 1, "x"}})
	f.put([]row{{2, "a", 1, "y"}})
	before := f.stored("")
	must(f.open().Cluster(ctx))(t)
	plan, _ := f.table().Timeline.LastCommit()
	// Java's runs of one plan give their files the same names.
	output := slices.DeleteFunc(f.stored(""), func(name string) bool { return slices.Contains(before, name) })
	record := hudi.RollbackMetadata{Commits: []string{plan.Time}, Partitions: map[string]hudi.RollbackPartition{
		"part=a": {Partition: "part=a", Deleted: []string{f.files.Root().Join(output[0]).String()}},
	}}
	f.publish(plan.Time+"1.rollback", must(hudi.EncodeBody(&record))(t))
	for i := range int64(8) {
		f.serve(row{i + 3, "b", 1, "z"})
	}
	same(t, "archived past it", f.table().Timeline.Precedes(plan.Time), true)
	must(f.files.Stat(ctx, output[0]))(t)
}

func TestAWriterWithoutAHeartbeatLivesWhileItWritesFiles(t *testing.T) {
	t.Parallel()
	start := newFixture(t, Options{})
	start.put([]row{{1, "a", 1, "old"}})
	start.die([]row{{2, "b", 1, "slow"}})
	const instants, markers, data = ".hoodie/2*", ".hoodie/.temp/*/*", "part=b/*"
	for _, c := range []struct {
		old     []string
		pending int
	}{{[]string{instants, markers}, 1}, {[]string{instants, data}, 1}, {[]string{instants, markers, data}, 0}} {
		f, past := start.clone(), time.Now().Add(-2*time.Hour)
		check(t, f.files.RemoveAll(t.Context(), ".hoodie/.heartbeat"))
		check(t, f.files.RemoveAll(t.Context(), ".hoodie/.aux/skep/owners"))
		for _, pattern := range c.old {
			for _, name := range must(filepath.Glob(filepath.Join(f.files.Root().Path, pattern)))(t) {
				check(t, os.Chtimes(name, past, past))
			}
		}
		f.rollBackDead()
		if got := len(f.table().Timeline.Pending()); got != c.pending {
			t.Errorf("with %q old, %d writes are pending, want %d", c.old, got, c.pending)
		}
	}
}

func TestTheSecondWriterOfACheckpointIsFenced(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, Options{Operation: Insert}), t.Context()
	f.put([]row{{1, "a", 1, "once"}}, AtCheckpoint("1"))
	plain, replayed := f.open(), []row{{2, "a", 1, "once"}}
	second := f.stalled(func() { f.put(replayed, AtCheckpoint("2")) })
	check(t, Write(ctx, second, replayed, AtCheckpoint("2")))
	_, err := second.Commit(ctx)
	wantError(t, err, `from "1" to "2"`)
	wantError(t, Write(ctx, second, replayed), `from "1" to "2"`)
	put(t, plain, []row{{3, "a", 1, "with no checkpoint"}})
	f.has("1|a|1|once", "2|a|1|once", "3|a|1|with no checkpoint")
	same(t, "checkpoint", f.open().Checkpoint(), "2")
	f.assertTidy()
}

func TestAPathMustNotContradictTheLocation(t *testing.T) {
	dir := t.TempDir()
	_, err := OpenPath(t.Context(), dir, Options{Path: t.TempDir()})
	wantError(t, err, "not at")
	must(OpenPath(t.Context(), dir, Options{Path: "file://" + dir + "/"}))(t).Abort()
}

func TestAnOpenWriterSeesAnotherKeyGenerator(t *testing.T) {
	generator := func(name, format string) Options {
		p := map[string]string{hudi.PropKeyGenClass: "org.apache.hudi.keygen." + name + "KeyGenerator", hudi.PropHiveStyle: "false", hudi.PropURLEncode: "false"}
		if format != "" {
			p[keygen.TimePrefix+"timestamp.type"], p[keygen.TimePrefix+"output.dateformat"] = "UNIX_TIMESTAMP", format
		}
		return Options{Key: []string{"id"}, PartitionBy: []string{"ts"}, properties: p}
	}
	for setting, tables := range map[string][2]Options{
		hudi.PropKeyGenClass: {generator("Simple", ""), generator("Complex", "")},
		"output.dateformat":  {generator("TimestampBased", "yyyy"), generator("TimestampBased", "yyyyMM")},
	} {
		f, rows := newFixture(t, tables[0]), []row{{1, "a", 1, "x"}}
		f.put(rows)
		w := must(f.tryOpen(f.files, Options{CommitInterval: Never}))(t)
		check(t, os.RemoveAll(f.files.Root().Path))
		f.opts = tables[1]
		f.put(rows)
		check(t, Write(t.Context(), w, rows))
		_, err := w.Commit(t.Context())
		wantError(t, err, "since the writer was opened", setting)
	}
}

func TestCleaningDeletesTheLateFilesThatOtherEnginesWouldCount(t *testing.T) {
	t.Parallel()
	f, ctx := newFixture(t, Options{Operation: Insert}), t.Context()
	sweep := func(late map[string][]byte) {
		f.putBack(late)
		must(f.open().Clean(ctx))(t)
		f.assertTidy()
	}
	f.die([]row{{1, "a", 1, "the table's first write"}})
	late := f.contents(nil)
	f.put([]row{{1, "a", 1, "x"}})
	f.put([]row{{2, "a", 1, "y"}})
	sweep(late)

	before := f.stored("")
	_, err := f.stalled(func() {
		late = f.contents(before)
		locked, plan := f.lockPending(f.files)
		must(locked.Resume(ctx, plan))(t).Abort(ctx)
	}).Cluster(ctx)
	wantError(t, err, "rolled back")
	must(f.open().Cluster(ctx))(t)
	sweep(late)
	f.has("1|a|1|x", "2|a|1|y")
}
