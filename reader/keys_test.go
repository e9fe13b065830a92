package reader_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/skep-lake/skep/reader"
	"github.com/skep-lake/skep/writer"
)

// withUpdatedKey returns a table as Spark leaves it after UPDATE t SET id = 7 WHERE id = 1: the row
// keeps its record key.
func withUpdatedKey(t *testing.T, kind writer.TableType) (dir string) {
	dir = t.TempDir()
	commit(t, newWriter(t, dir, writer.Options{Key: []string{"v"}, PartitionBy: []string{"part"}, Type: kind}), item{7, "a", 1, 1}, item{2, "a", 1, 2})
	asSpark := func(text string) string {
		text = strings.Replace(text, "recordkey.fields=v", "recordkey.fields=id", 1)
		return regexp.MustCompile(`_0-\d+-0_`).ReplaceAllString(text, "_0-1-0_")
	}
	base := must(filepath.Glob(dir + "/*a/*.parquet"))(t)[0]
	check(t, os.Rename(base, asSpark(base)))
	for _, name := range append(must(filepath.Glob(dir+"/.hoodie/*commit"))(t), dir+"/.hoodie/hoodie.properties") {
		check(t, os.WriteFile(name, []byte(asSpark(string(must(os.ReadFile(name))(t)))), 0o644))
	}
	return dir
}

func TestARowWhoseKeyFieldSparkUpdatedIsFoundAfterRewrites(t *testing.T) {
	for name, kind := range map[string]writer.TableType{"upsert": writer.CopyOnWrite, "compaction": writer.MergeOnRead, "clustering": writer.CopyOnWrite} {
		dir := withUpdatedKey(t, kind)
		w := newWriter(t, dir, writer.Options{SmallFileLimit: -1})
		for round := range int64(2) {
			if name == "clustering" {
				commit(t, w, item{10 + round, "a", 1, 0})
				must(w.Cluster(t.Context()))(t)
			} else {
				commit(t, w, item{2, "a", 2, round})
				must(w.Compact(t.Context()))(t)
			}
			same(t, "rows after "+name, read(t, open(t, dir), reader.Query{Where: "id = 7"}, "id", "v"), []string{"7|1"})
		}
	}
}
