package writer

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/storage/storagetest"
)

const secret = "ada@example.org"

// withSecret returns a table whose key is v. The index of a large one has a run in a file of its own.
func withSecret(t *testing.T, opts Options, others int) (*fixture, *Writer) {
	opts.Key, opts.PartitionBy, opts.Compression = []string{"v"}, []string{"part"}, "uncompressed"
	opts.Cleaning.Versions = 1
	f := newFixture(t, opts)
	rows := []row{{0, "a", 1, secret}, {0, "a", 1, "stays"}}
	for i := range others {
		rows = append(rows, row{0, "b", 1, fmt.Sprintf("%0200d", i)})
	}
	w := f.open()
	put(t, w, rows)
	return f, w
}

// holders returns the files under a folder of the table that have the secret.
func (f *fixture) holders(dir string) (names []string) {
	check(f.t, filepath.WalkDir(filepath.Join(f.files.Root().Path, dir), func(name string, _ fs.DirEntry, _ error) error {
		if data, _ := os.ReadFile(name); bytes.Contains(data, []byte(secret)) {
			names = append(names, name)
		}
		return nil
	}))
	return names
}

func TestCleanLeavesADeletedKeyInNoFile(t *testing.T) {
	t.Parallel()
	remove := func(w *Writer) { put(t, w, []row{{0, "a", 1, secret}}, AsKind(batch.Delete)) }
	for name, happen := range map[string]func(*Writer){
		"deleted":               remove,
		"deleted and rewritten": func(w *Writer) { remove(w); put(t, w, []row{{0, "a", 1, "fills the small file"}}) },
		"dropped":               func(w *Writer) { must(w.DropPartitions(t.Context(), "part=a"))(t) },
	} {
		for _, kind := range []TableType{CopyOnWrite, MergeOnRead} {
			for _, others := range []int{1, 2000} {
				f, w := withSecret(t, Options{Type: kind}, others)
				happen(w)
				must(w.Compact(t.Context()))(t)
				must(w.Clean(t.Context()))(t)
				check(t, w.Close(t.Context()))
				if names := f.holders(""); len(names) > 0 {
					t.Errorf("%s, %s, %d other rows: the key is in %q", name, kind, others, names)
				}
				for _, read := range dataReads(f.trace(row{0, "c", 1, "new"})) {
					if filepath.Dir(read) == "part=b" {
						t.Errorf("%s, %s: the index has lost the keys of %s", name, kind, read)
					}
				}
			}
		}
	}
}

func TestWritersPurgeALargeIndexADayAfterADelete(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f, w := withSecret(t, Options{}, 2000)
		put(t, w, []row{{0, "a", 1, secret}}, AsKind(batch.Delete))
		check(t, w.Close(t.Context()))
		for _, want := range []bool{true, false} {
			time.Sleep(13 * time.Hour)
			f.serve(row{0, "a", 2, "stays"})
			same(t, "whether the index has the key", len(f.holders(indexDir)) > 0, want)
		}
	})
}

func TestCleanKeepsTheIndexOfAWriterThatCommitsMeanwhile(t *testing.T) {
	t.Parallel()
	f, w := withSecret(t, Options{}, 1)
	check(t, w.Close(t.Context()))
	cleaner := must(f.tryOpen(storagetest.WithHook(f.files, func(op storagetest.Op) error {
		if op.Name == indexDir+"/manifest" && !op.Changes {
			opts := f.opts
			opts.Lock.Wait = time.Millisecond
			other := must(f.tryOpen(f.files, opts))(t)
			check(t, Write(t.Context(), other, []row{{0, "a", 2, "stays"}}))
			_ = other.Close(t.Context()) // it may have to wait
		}
		return nil
	}), f.opts))(t)
	must(cleaner.Clean(t.Context()))(t)
	same(t, "data files read", len(dataReads(f.trace(row{0, "c", 1, "new"}))), 0)
}
