package writer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/skep-lake/skep/internal/storage/storagetest"
)

// load writes rows of which most are in two partitions, in turn, and returns them as lines.
func load(t *testing.T, w *Writer, n int64) (lines []string) {
	r := rand.New(rand.NewPCG(1, 0))
	var rows []row
	for id := range n {
		part := fmt.Sprint(id % 2)
		if id%50 == 0 {
			part = "thin"
		}
		rows = append(rows, row{id, part, 1, fmt.Sprint(r.Int64())})
		lines = append(lines, fmt.Sprintf("%d|%s|1|%s", id, part, rows[id].V))
	}
	for part := range slices.Chunk(rows, 700) {
		check(t, Write(t.Context(), w, part))
	}
	return lines
}

func (f *fixture) hasMany(want []string) {
	f.t.Helper()
	if got := f.lines(""); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		f.t.Errorf("the table has %d rows, and not the %d that were written", len(got), len(want))
	}
}

func TestALoadSpillsAsParquet(t *testing.T) {
	for _, op := range []Operation{BulkInsert, InsertOverwrite} {
		const fileSize = 200_000
		f := newFixture(t, Options{Operation: op, BufferMemory: 100_000, MaxFileSize: fileSize, Parallelism: 8})
		want := []string{"-1|0|0|old"}
		if f.put([]row{{-1, "0", 0, "old"}}); op == InsertOverwrite {
			want = nil
		}
		w := f.open()
		want = append(want, load(t, w, 20_000)...)
		for _, p := range w.rows.pieces[:w.rows.spilled] {
			if p.partition != "part=thin" {
				t.Fatalf("rows of partition %s have spilled as they are", p.partition)
			}
		}
		if result := must(w.Commit(t.Context()))(t); result.Inserted != 20_000 || result.Rows != 20_000 {
			t.Errorf("%s gives %+v", op, result)
		}
		f.hasMany(want)
		small := 0
		for _, file := range f.baseFiles() {
			if file.size > fileSize*11/10 {
				t.Errorf("a file takes %d bytes", file.size)
			} else if file.size < fileSize*7/10 {
				small++
			}
		}
		if small > 4 { // the last of each partition, and the old one
			t.Errorf("%d files are small", small)
		}
	}
}

func TestALoadGivesAFileAPartitionHoweverItIsAskedToSort(t *testing.T) {
	for _, value := range []string{"true", "false"} {
		f := newFixture(t, Options{})
		check(t, f.opts.Parse(map[string]string{
			"write.operation": "bulk_insert", "write.sort.memory": "1", "write.bulk_insert.sort_input": value, "write.bulk_insert.shuffle_input": value,
		}))
		w := f.open()
		load(t, w, 40_000)
		if len(w.rows.drafts) == 0 || w.rows.memory > mebibyte {
			t.Errorf("%d bytes are in memory", w.rows.memory)
		}
		if result := must(w.Commit(t.Context()))(t); result.Files != 3 {
			t.Errorf("3 partitions have %d files", result.Files)
		}
	}
}

func TestDraftsFollowNewColumns(t *testing.T) {
	f := newFixture(t, Options{Operation: BulkInsert, BufferMemory: 20_000})
	w := f.open()
	want := load(t, w, 2000)
	for i := range want {
		want[i] += "|NULL"
	}
	type wider struct {
		row
		More int64
	}
	for id := range int64(3) {
		rows := slices.Repeat([]wider{{row{-id, "0", 1, "new"}, 7}}, 500)
		check(t, Write(t.Context(), w, rows))
		want = append(want, slices.Repeat([]string{fmt.Sprintf("%d|0|1|new|7", -id)}, len(rows))...)
	}
	must(w.Commit(t.Context()))(t)
	f.hasMany(want)
	f.baseFiles()
}

func TestDraftsOutlastAFailedCommitAndTheirKeysAreFound(t *testing.T) {
	f := newFixture(t, Options{Operation: BulkInsert, BufferMemory: 20_000})
	var mended atomic.Bool
	w := must(f.tryOpen(storagetest.WithHook(f.files, func(op storagetest.Op) error {
		if !mended.Load() && strings.HasPrefix(op.Name, "part=1/") && strings.HasSuffix(op.Name, ".parquet") {
			return errInjected
		}
		return nil
	}), f.opts))(t)
	want := load(t, w, 2000)
	if _, err := w.Commit(t.Context()); !errors.Is(err, errInjected) {
		t.Fatalf("the commit gave %v", err)
	}
	mended.Store(true)
	check(t, w.Close(t.Context()))
	f.opts.Operation = Upsert
	f.put([]row{{1, "moved", 2, "y"}, {2, "0", 2, "y"}})
	want[1], want[2] = "1|moved|2|y", "2|0|2|y"
	f.hasMany(want)
}
