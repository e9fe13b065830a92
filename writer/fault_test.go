package writer

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/commit"
	"github.com/skep-lake/skep/internal/storage"
	"github.com/skep-lake/skep/internal/storage/storagetest"
)

var errInjected = errors.New("injected fault")

// fault fails the nth operation once it is armed, and in a crash all later ones too.
type fault struct {
	n, seen atomic.Int64
	crash   bool
}

func (f *fault) hook(storagetest.Op) error {
	if n := f.n.Load(); n > 0 {
		if seen := f.seen.Add(1); seen == n || f.crash && seen > n {
			return errInjected
		}
	}
	return nil
}

// clone copies the table.
func (f *fixture) clone() *fixture {
	other := newFixture(f.t, f.opts)
	check(f.t, os.CopyFS(other.files.Root().Path, os.DirFS(f.files.Root().Path)))
	return other
}

// assertTidy checks that nothing is pending, and that each data file belongs to a commit.
func (f *fixture) assertTidy() {
	f.t.Helper()
	table, root := f.table(), f.files.Root().Path
	if pending := table.Timeline.Pending(); len(pending) > 0 {
		f.t.Errorf("still pending: %v", pending)
	}
	committed := map[string]bool{}
	for _, instant := range table.Timeline.Commits() {
		body := must(table.Commit(f.t.Context(), instant))(f.t)
		for _, stats := range body.WriteStats {
			for _, stat := range stats {
				committed[filepath.Join(root, stat.Path)] = true
			}
		}
	}
	check(f.t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if _, isData := hudi.ParseFileName(entry.Name()); isData && !committed[path] {
			f.t.Errorf("%s belongs to no commit", path)
		}
		return err
	}))
}

func TestEachFaultLeavesAllOfACommitOrNone(t *testing.T) {
	before := []string{"1|a|1|old", "2|a|1|old", "3|b|1|old"}
	after := []string{"1|a|2|new", "3|c|2|moved", "4|b|2|added"}
	changes := []row{{1, "a", 2, "new"}, {2, "a", 2, ""}, {3, "c", 2, "moved"}, {4, "b", 2, "added"}}
	kinds := WithKinds([]batch.RowKind{batch.UpdateAfter, batch.Delete, batch.UpdateAfter, batch.Insert})
	forShapes(t, []string{"cow", "mor"}, func(t *testing.T, start *fixture) {
		if start.opts.Type == MergeOnRead {
			start.opts.IndexMemory = 1 // each run of the index is a file
		}
		start.put([]row{{1, "a", 1, "old"}, {2, "a", 1, "old"}, {3, "b", 1, "old"}})
		for _, crash := range []bool{false, true} {
			for n := int64(1); ; n++ {
				f, fault := start.clone(), &fault{crash: crash}
				w := must(f.tryOpen(storagetest.WithHook(f.files, fault.hook), f.opts))(t)
				check(t, Write(t.Context(), w, changes, kinds))
				fault.n.Store(n)
				result, err := w.Commit(t.Context())
				if fault.seen.Load() < n {
					check(t, err)
					break
				}
				if result.Instant != "" {
					f.has(after...)
				} else if f.has(before...); !errors.Is(err, errInjected) {
					t.Errorf("the commit gave %v", err)
				}
				if crash {
					f.put(changes, kinds)
				} else {
					must(w.Commit(t.Context()))(t)
				}
				f.put([]row{{1, "d", 0, "too old"}, {3, "d", 0, "too old"}, {4, "d", 0, "too old"}}) // unless the index has lost the key
				f.has(after...)
				if f.assertTidy(); t.Failed() {
					t.Fatalf("with a fault in operation %d, crash %t", n, crash)
				}
			}
		}
	})
}

// die leaves a write whose files are all there, but for the completed instant.
func (f *fixture) die(rows []row) {
	f.t.Helper()
	var dead atomic.Bool
	w := must(f.tryOpen(storagetest.WithHook(f.files, func(op storagetest.Op) error {
		if strings.HasSuffix(op.Name, "commit") && op.Changes {
			dead.Store(true)
		}
		if dead.Load() {
			return errInjected
		}
		return nil
	}), f.opts))(f.t)
	check(f.t, Write(f.t.Context(), w, rows))
	if _, err := w.Commit(f.t.Context()); !errors.Is(err, ErrInDoubt) {
		f.t.Fatalf("the commit gave %v", err)
	}
}

func TestACrashInARollbackIsMended(t *testing.T) {
	t.Parallel()
	start := newFixture(t, shapes["mor"])
	start.put([]row{{1, "a", 1, "old"}})
	start.die([]row{{1, "a", 2, "lost"}, {2, "b", 2, "lost"}})
	for n := int64(1); ; n++ {
		f, fault := start.clone(), &fault{crash: true}
		fault.n.Store(n)
		if locked, err := commit.New(storagetest.WithHook(f.files, fault.hook), commit.Options{}).Lock(t.Context()); err == nil {
			err = locked.RollBackDead(t.Context())
			if locked.Unlock(t.Context()); err == nil {
				f.assertTidy()
				return
			}
		}
		f.put([]row{{3, "a", 1, "next"}})
		f.has("1|a|1|old", "3|a|1|next")
		if f.assertTidy(); t.Failed() {
			t.Fatalf("with a crash in operation %d", n)
		}
	}
}

func TestACrashInTheFirstCommitIsMended(t *testing.T) {
	t.Parallel()
	for n := int64(1); ; n++ {
		f, fault := newFixture(t, Options{}), &fault{crash: true}
		w := must(f.tryOpen(storagetest.WithHook(f.files, fault.hook), f.opts))(t)
		check(t, Write(t.Context(), w, []row{{1, "a", 1, "first"}}))
		fault.n.Store(n)
		if _, err := w.Commit(t.Context()); err == nil {
			return
		}
		f.put([]row{{2, "a", 1, "next"}})
		f.has("2|a|1|next")
		f.assertTidy()
	}
}

// lostReply does what it is asked, and then says that it failed.
type lostReply struct{ storage.FS }

func (l lostReply) WriteNew(ctx context.Context, name string, data []byte) error {
	if err := l.FS.WriteNew(ctx, name, data); err != nil || !strings.HasSuffix(name, ".commit") {
		return err
	}
	return errInjected
}

func TestACommitWhoseReplyIsLostStands(t *testing.T) {
	f := newFixture(t, Options{Operation: Insert})
	put(t, must(f.tryOpen(lostReply{f.files}, f.opts))(t), []row{{1, "a", 1, "once"}})
	f.has("1|a|1|once")
}

func TestASmallCommitsRequestsDoNotGrow(t *testing.T) {
	forShapes(t, []string{"cow", "mor", "mor bucket"}, func(t *testing.T, f *fixture) {
		var requests atomic.Int64
		f.opts.Compaction.NoSchedule = true
		w := must(f.tryOpen(storagetest.WithHook(f.files, func(storagetest.Op) error { requests.Add(1); return nil }), f.opts))(t)
		count := func() int64 {
			put(t, w, []row{{0, "p0", 1, "warm"}})
			put(t, w, []row{{0, "p0", 1, "warm"}})
			requests.Store(0)
			put(t, w, []row{{0, "p0", 1, "counted"}})
			return requests.Load()
		}
		young := count()
		for i := range int64(10) {
			put(t, w, []row{{ID: 2*i + 1, Part: fmt.Sprint("p", i+1)}, {ID: 2*i + 2, Part: fmt.Sprint("q", i)}})
		}
		if old := count(); old != young {
			t.Errorf("a commit made %d requests, and %d once the table had grown", young, old)
		}
	})
}
