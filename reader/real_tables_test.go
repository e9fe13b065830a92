package reader_test

import (
	"bytes"
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/hudi/huditest"
	"github.com/skep-lake/skep/metastore/metastoretest"
	"github.com/skep-lake/skep/reader"
	hivesync "github.com/skep-lake/skep/sync"
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	must(0, err)(t)
}

func same(t testing.TB, what string, got, want []string) {
	t.Helper()
	if diff := gocmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func sorted(lines []string) []string { return slices.Sorted(slices.Values(lines)) }

// linesOf returns each row's values joined by "|": those at the given paths, or else all.
func linesOf(b *batch.Batch, paths ...string) []string {
	if len(paths) == 0 {
		paths = b.Schema.Names()
	}
	lines := make([]string, b.Len())
	for row := range lines {
		var values []string
		for _, path := range paths {
			name, field, isNested := strings.Cut(path, ".")
			v := b.Column(name)
			if isNested {
				v = v.Children[v.Type.Fields.Index(field)]
			}
			if v.IsNull(row) {
				values = append(values, "NULL")
			} else {
				values = append(values, string(v.AppendText(nil, row)))
			}
		}
		lines[row] = strings.Join(values, "|")
	}
	return lines
}

func tryRead(t testing.TB, table *reader.Table, q reader.Query, paths ...string) ([]string, error) {
	var lines []string
	for b, err := range table.Batches(t.Context(), q) {
		if err == nil {
			err = b.Validate()
		}
		if err != nil {
			return nil, err
		}
		lines = append(lines, linesOf(b, paths...)...)
	}
	return lines, nil
}

func read(t testing.TB, table *reader.Table, q reader.Query, paths ...string) []string {
	t.Helper()
	return must(tryRead(t, table, q, paths...))(t)
}

func open(t testing.TB, dir string) *reader.Table {
	t.Helper()
	return must(reader.OpenPath(t.Context(), dir, reader.Options{}))(t)
}

var fixtureDir = flag.String("fixtures", "testdata", "the directory of the tables that Hudi made from the recipes")

func fixture(t testing.TB, name string) string {
	t.Helper()
	return huditest.Unzip(t, filepath.Join(*fixtureDir, name+".zip"))
}

func loadJSON[T any](t testing.TB, path string) (value T) {
	t.Helper()
	decoder := json.NewDecoder(bytes.NewReader(must(os.ReadFile(path))(t)))
	decoder.UseNumber()
	check(t, decoder.Decode(&value))
	return value
}

type sampleRows [][]any

func (rows sampleRows) lines() []string {
	var lines []string
	for _, row := range rows {
		var values []string
		for _, value := range row {
			values = append(values, strings.TrimSuffix(fmt.Sprint(cmp.Or(value, "NULL")), ".0"))
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	return sorted(lines)
}

type sample struct {
	Zip           string
	Dir           string `json:"table_dir"`
	Type          string `json:"table_type"`
	Columns       []string
	Rows          sampleRows
	ReadOptimized *sampleRows `json:"read_optimized_rows"`
	AsOf          *struct {
		Instant string
		Rows    sampleRows
	} `json:"as_of"`
}

func TestSampleTablesByName(t *testing.T) {
	samples := huditest.Samples(t)
	server := metastoretest.Start(t)
	for i, s := range loadJSON[struct{ Tables []sample }](t, filepath.Join(samples, "expected.json")).Tables {
		t.Run(s.Zip, func(t *testing.T) {
			ctx, name := t.Context(), fmt.Sprint("t", i)
			dir := filepath.Join(huditest.Unzip(t, filepath.Join(samples, s.Zip)), s.Dir)
			syncer := must(hivesync.New(hivesync.Options{Database: "samples", Table: name}, server.Client))(t)
			must(syncer.Sync(ctx, must(hivesync.OpenTable(ctx, dir, nil))(t)))(t)
			gives := func(suffix string, q reader.Query, want sampleRows) {
				table := must(reader.Open(ctx, server.Client, "samples."+name+suffix, reader.Options{}))(t)
				same(t, "all columns of t"+suffix, sorted(read(t, table, q, s.Columns...)), want.lines())
				q.Columns = s.Columns
				same(t, "some columns of t"+suffix, sorted(read(t, table, q)), want.lines())
			}
			gives("", reader.Query{}, s.Rows)
			if s.Type == "MERGE_ON_READ" {
				gives("_rt", reader.Query{}, s.Rows)
				gives("_ro", reader.Query{}, *cmp.Or(s.ReadOptimized, &s.Rows))
			}
			if s.AsOf != nil {
				gives("", reader.Query{To: s.AsOf.Instant}, s.AsOf.Rows)
			}
			checkChangesAddUp(t, open(t, dir), s.Columns)
		})
	}
}

// checkChangesAddUp replays all of a table's changes, which must leave its rows.
func checkChangesAddUp(t *testing.T, table *reader.Table, columns []string) {
	t.Helper()
	changes, err := tryRead(t, table, reader.Query{From: reader.Earliest, Changes: true}, append([]string{reader.KindColumn}, columns...)...)
	if err != nil && strings.Contains(err.Error(), "hoodie.populate.meta.fields=false") {
		return
	}
	check(t, err)
	var rows []string
	for _, change := range changes {
		kind, row, _ := strings.Cut(change, "|")
		if at := slices.Index(rows, row); kind[0] == '+' {
			rows = append(rows, row)
		} else if at < 0 {
			t.Errorf("%s retracts a row that is not there", change)
		} else {
			rows = slices.Delete(rows, at, at+1)
		}
	}
	same(t, "the changes replayed", sorted(rows), sorted(read(t, table, reader.Query{}, columns...)))
}

// TestFixtures compares with the answers that Hudi gave about its own tables. See testdata/README.md.
func TestFixtures(t *testing.T) {
	type answer struct {
		Columns, Rows []string
		Options       map[string]string
	}
	files := must(filepath.Glob(filepath.Join(*fixtureDir, "*.json")))(t)
	if len(files) == 0 {
		t.Fatal("there are no fixtures")
	}
	for _, file := range files {
		name := strings.TrimSuffix(filepath.Base(file), ".json")
		t.Run(name, func(t *testing.T) {
			table, answers := open(t, fixture(t, name)), loadJSON[[]answer](t, file)
			for _, a := range answers {
				q, err := new(reader.Options).Parse(a.Options)
				check(t, err)
				if q.Changes {
					same(t, fmt.Sprint(a.Options), read(t, table, q, append([]string{reader.KindColumn}, a.Columns...)...), a.Rows)
				} else {
					same(t, fmt.Sprint(a.Options), sorted(read(t, table, q, a.Columns...)), a.Rows)
				}
			}
			checkChangesAddUp(t, table, answers[0].Columns)
		})
	}
}
