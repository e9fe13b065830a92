package reader_test

import (
	"errors"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/skep-lake/skep/reader"
	"github.com/skep-lake/skep/writer"
)

// TestATruncatedFileIsNamed cuts each file of some tables in turn. A read either does not need the
// lost bytes, or fails and names the file.
func TestATruncatedFileIsNamed(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 3))
	for _, name := range []string{"flink_v5_bucket", "spark_v6_deletes", "spark_v8_partial", "spark_v8_history"} {
		dir := fixture(t, name)
		want, failures := sorted(read(t, open(t, dir), reader.Query{})), 0
		check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || entry.Name() == "hoodie.properties" { // its text has no end mark
				return err
			}
			data := must(os.ReadFile(path))(t)
			if len(data) < 2 {
				return nil
			}
			check(t, os.WriteFile(path, data[:1+r.IntN(len(data)-1)], 0o644))
			got, err := tryRead(t, open(t, dir), reader.Query{})
			if err != nil {
				failures++
			}
			if err == nil && !slices.Equal(sorted(got), want) || err != nil && !strings.Contains(err.Error(), entry.Name()) {
				t.Errorf("with %s cut short: got %q, %v", path, got, err)
			}
			return os.WriteFile(path, data, 0o644)
		}))
		if failures < 3 {
			t.Errorf("%s: only %d files mattered", name, failures)
		}
	}
}

func TestAFileRemovedByHandIsNamed(t *testing.T) {
	for _, c := range []struct {
		kind    writer.TableType
		pattern string
		where   string
	}{
		{writer.CopyOnWrite, "part=a/*.parquet", ""}, // the newer of two
		{writer.CopyOnWrite, "part=c/*.parquet", "part = 'c'"},
		{writer.CopyOnWrite, "part=b", ""},
		{writer.CopyOnWrite, "part=c", "part = 'c'"},
		{writer.MergeOnRead, "part=a/.*.log.*", ""},
		{writer.MergeOnRead, "part=c/*.parquet", "part = 'c'"},
	} {
		dir := t.TempDir()
		w := newWriter(t, dir, writer.Options{Type: c.kind})
		commit(t, w, item{1, "a", 1, 1}, item{2, "b", 1, 1}, item{3, "c", 1, 1})
		commit(t, w, item{1, "a", 2, 2})
		commit(t, w, item{3, "c", 2, 2})
		matches := must(filepath.Glob(filepath.Join(dir, c.pattern)))(t)
		gone := slices.MaxFunc(matches, func(a, b string) int {
			return strings.Compare(a[strings.LastIndex(a, "_")+1:], b[strings.LastIndex(b, "_")+1:])
		})
		check(t, os.RemoveAll(gone))
		if got, err := tryRead(t, open(t, dir), reader.Query{Where: c.where}); !errors.Is(err, reader.ErrMissing) || !strings.Contains(err.Error(), gone) {
			t.Errorf("%+v: got %q, %v", c, got, err)
		}
	}
}

func TestATableWhoseCommitsGiveNoSchemaHasThatOfItsFiles(t *testing.T) {
	for _, kind := range []writer.TableType{writer.CopyOnWrite, writer.MergeOnRead} {
		dir := t.TempDir()
		w := newWriter(t, dir, writer.Options{Type: kind})
		commit(t, w, item{1, "a", 1, 1})
		commit(t, w, item{1, "a", 2, 2})
		for _, name := range append(must(filepath.Glob(dir+"/.hoodie/*commit"))(t), dir+"/.hoodie/hoodie.properties") {
			text := regexp.MustCompile(`schema("?[:=])`).ReplaceAll(must(os.ReadFile(name))(t), []byte("other$1"))
			check(t, os.WriteFile(name, text, 0o644))
		}
		same(t, "rows", read(t, open(t, dir), reader.Query{}), []string{"1|a|2|2"})
	}
}

func TestDroppingOrOverwritingMendsAPartitionRemovedByHand(t *testing.T) {
	for _, operation := range []writer.Operation{"", writer.InsertOverwrite, writer.InsertOverwriteTable} {
		for _, gone := range []string{"a", "b"} { // of an earlier commit, and of the last
			dir, kept := t.TempDir(), map[string]string{"a": "2|b|1|1", "b": "1|a|1|1"}[gone]
			w := newWriter(t, dir, writer.Options{})
			commit(t, w, item{1, "a", 1, 1})
			commit(t, w, item{2, "b", 1, 1})
			check(t, os.RemoveAll(filepath.Join(dir, "part="+gone)))
			w, want := newWriter(t, dir, writer.Options{Operation: operation}), []string{kept}
			if operation == "" {
				must(w.DropPartitions(t.Context(), "part="+gone))(t)
			} else {
				row := item{3, gone, 1, 1}
				if want = append(want, row.String()); operation == writer.InsertOverwriteTable {
					want = want[1:]
				}
				commit(t, w, row)
			}
			same(t, string(operation), sorted(read(t, open(t, dir), reader.Query{})), want)
			commit(t, newWriter(t, dir, writer.Options{}), item{4, gone, 1, 1})
			same(t, string(operation), sorted(read(t, open(t, dir), reader.Query{})), append(want, item{4, gone, 1, 1}.String()))
		}
	}
}
