package writer

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/storage/storagetest"
)

const indexDir = ".hoodie/.aux/skep/index"

// storedIndex returns the files of the table's index.
func (f *fixture) storedIndex() map[string][]byte {
	files := map[string][]byte{}
	for _, entry := range must(f.files.List(f.t.Context(), indexDir))(f.t) {
		name := path.Join(indexDir, entry.Name)
		files[name] = must(f.files.ReadFile(f.t.Context(), name))(f.t)
	}
	return files
}

// asFlink makes a commit look like one of Flink's, whose statistics hide new keys, and which leaves the index as it was.
func (f *fixture) asFlink(time string, index map[string][]byte) {
	table := f.table()
	instant, _ := table.Timeline.Find(time)
	body := must(table.Commit(f.t.Context(), instant))(f.t)
	for _, stats := range body.WriteStats {
		for i := range stats {
			stats[i].NumInserts, stats[i].NumDeletes, stats[i].NumWrites = 0, 0, max(stats[i].NumWrites, stats[i].NumDeletes)
		}
	}
	body.Extra = map[string]string{hudi.ExtraSchema: body.Extra[hudi.ExtraSchema]}
	f.publish(instant.FileName(), must(json.Marshal(body))(f.t))
	check(f.t, f.files.RemoveAll(f.t.Context(), indexDir))
	f.putBack(index)
}

// disturb may do something to the stored index after a commit. It is given the index from before.
func (h *history) disturb(commit string, before map[string][]byte) {
	r, now := h.random, h.storedIndex()
	h.indexes = append(h.indexes, before)
	switch choice := r.IntN(12); {
	case choice < 2:
		h.asFlink(commit, before)
	case choice < 4:
		h.putBack(h.indexes[r.IntN(len(h.indexes))])
	case choice < 7 && len(now) > 0:
		name := slices.Sorted(maps.Keys(now))[r.IntN(len(now))]
		torn := now[name][:r.IntN(len(now[name])+1)]
		check(h.t, h.files.Remove(h.t.Context(), name))
		if choice > 4 { // cut short, or filled up with zeros
			h.putBack(map[string][]byte{name: slices.Concat(torn, make([]byte, (choice-5)*(len(now[name])-len(torn))))})
		}
	}
}

// trace commits rows as skep write does, and returns the operations that this takes.
func (f *fixture) trace(rows ...row) (ops []storagetest.Op) {
	var mu sync.Mutex
	w := must(f.tryOpen(storagetest.WithHook(f.files, func(op storagetest.Op) error {
		mu.Lock()
		defer mu.Unlock()
		ops = append(ops, op)
		return nil
	}), f.opts))(f.t)
	check(f.t, Write(f.t.Context(), w, rows))
	check(f.t, w.Close(f.t.Context()))
	return ops
}

func dataReads(ops []storagetest.Op) (names []string) {
	for _, op := range ops {
		if _, isData := hudi.ParseFileName(path.Base(op.Name)); isData && !op.Changes {
			names = append(names, op.Name)
		}
	}
	return names
}

func TestANewWritersRequestsDoNotGrow(t *testing.T) {
	forShapes(t, []string{"cow", "mor", "mor partition"}, func(t *testing.T, f *fixture) {
		f.opts.Compaction.NoSchedule = true
		f.serve(row{0, "p0", 1, "first"})
		young := f.trace(row{0, "p0", 1, "counted"})
		w := f.open()
		for i := range int64(15) {
			put(t, w, []row{{ID: 2*i + 1, Part: fmt.Sprint("p", i+1)}, {ID: 2*i + 2, Part: fmt.Sprint("q", i)}})
		}
		check(t, w.Close(t.Context()))
		old := f.trace(row{0, "p0", 1, "counted"})
		same(t, "requests once the table had grown", len(old), len(young))
		same(t, "data files read", len(dataReads(old)), map[bool]int{true: 0, false: 1}[f.opts.Type == MergeOnRead])
		own, _ := f.table().Timeline.LastCommit()
		if slices.ContainsFunc(old, func(op storagetest.Op) bool { return path.Base(op.Name) == own.FileName() && !op.Changes }) {
			t.Error("the writer read its own commit")
		}
	})
}

func TestANewWriterReadsOnlyTheGroupsWhoseKeysOthersChanged(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{Type: MergeOnRead, Compaction: CompactionOptions{NoSchedule: true}})
	f.serve(row{1, "a", 1, "x"}, row{2, "b", 1, "x"}, row{3, "c", 1, "x"})
	before := f.storedIndex()
	f.serve(row{1, "a", 2, "only updated"})
	must(f.open().Compact(t.Context()))(t)
	f.asFlink(f.serve(row{4, "b", 1, "unseen"}).Instant, before)
	read := dataReads(f.trace(row{4, "d", 0, "too old to move"}, row{3, "c", 2, "y"}))
	if len(read) == 0 || slices.ContainsFunc(read, func(name string) bool { return !strings.HasPrefix(name, "part=b/") }) {
		t.Errorf("it read %q", read)
	}
	f.has("1|a|2|only updated", "2|b|1|x", "3|c|2|y", "4|b|1|unseen")
}

func TestTheIndexOutlivesArchivingAndItsFilesDoNotPileUp(t *testing.T) {
	t.Parallel()
	f := newFixture(t, short(Options{IndexMemory: 1, SmallFileLimit: -1}))
	f.putBack(map[string][]byte{indexDir + "/left-by-a-crash.run": nil})
	for i := range int64(25) {
		if read := dataReads(f.trace(row{i, "a", 1, ""})); len(read) > 0 || len(f.storedIndex()) > 4 {
			t.Fatalf("commit %d read %q, and left %d files", i, read, len(f.storedIndex()))
		}
	}
	same(t, "updated", f.put([]row{{0, "a", 2, ""}, {24, "a", 2, ""}}).Updated, 2)
}

func TestTheIndexIsNotTrustedAfterTheTableChangedBehindIt(t *testing.T) {
	t.Parallel()
	for name, happen := range map[string]func(f *fixture, last hudi.Instant, before []string){
		"restored": func(f *fixture, last hudi.Instant, before []string) {
			for name := range f.contents(before) {
				check(t, f.files.Remove(t.Context(), name))
			}
			for _, state := range []hudi.State{hudi.Completed, hudi.Inflight, hudi.Requested} {
				check(t, f.files.Remove(t.Context(), f.table().InstantPath(last.In(state))))
			}
		},
		"made again": func(f *fixture, _ hudi.Instant, _ []string) {
			index := f.storedIndex()
			check(t, os.RemoveAll(f.files.Root().Path))
			f.asFlink(f.put([]row{{1, "a", 1, "x"}, {2, "b", 1, "x"}}).Instant, index)
		},
	} {
		f := newFixture(t, Options{})
		f.put([]row{{1, "a", 1, "x"}, {2, "b", 1, "x"}})
		before := f.stored("")
		f.put([]row{{ID: 1, Part: "a", TS: 1}}, WithKinds([]batch.RowKind{batch.Delete}))
		last, _ := f.table().Timeline.LastCommit()
		happen(f, last, before)
		f.put([]row{{1, "c", 2, name}})
		f.has("1|c|2|"+name, "2|b|1|x")
	}
}

func TestAPartitionDeletedByHandLeavesItsKeysFree(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{})
	f.put([]row{{1, "a", 5, "x"}})
	f.put([]row{{2, "b", 1, "x"}})
	check(t, f.files.RemoveAll(t.Context(), "part=a"))
	f.put([]row{{1, "b", 1, "again"}})
	f.has("1|b|1|again", "2|b|1|x")
}
