package writer

import (
	"fmt"
	"math/rand/v2"
	"path"
	"slices"
	"testing"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/bloom"
	"github.com/skep-lake/skep/internal/hudi/datafile"
	"github.com/skep-lake/skep/internal/parquetfile"
)

// baseFile is what the meta columns of a base file hold, in order.
type baseFile struct {
	*parquetfile.File
	size        int64
	keys, times []string
}

// baseFiles returns the latest ones, and checks their footers and meta columns against their rows.
func (f *fixture) baseFiles() (files []baseFile) {
	t := f.t
	t.Helper()
	_, all := f.slices("")
	numbers := map[string]bool{}
	for _, slice := range all {
		stored := must(f.files.Open(t.Context(), slice.Path(*slice.Base)))(t)
		defer stored.Close()
		file := baseFile{File: must(parquetfile.Open(stored, stored.Size()))(t), size: stored.Size()}
		var filter bloom.Builder
		for rows, err := range file.Batches([]int{0, 1, 2, 3, 4}, nil) {
			check(t, err)
			for row := range rows.Len() {
				text := func(column string) string { return string(rows.Column(column).Bytes(row)) }
				if where := path.Join(text(hudi.ColPartitionPath), text(hudi.ColFileName)); where != slice.Path(*slice.Base) || numbers[text(hudi.ColCommitSeqno)] {
					t.Fatalf("%s has the row %s", slice.Base.Name, rows.AppendJSON(nil, row))
				}
				numbers[text(hudi.ColCommitSeqno)] = true
				file.keys, file.times = append(file.keys, text(hudi.ColRecordKey)), append(file.times, text(hudi.ColCommitTime))
				filter.Add([]byte(text(hudi.ColRecordKey)))
			}
		}
		if footer := file.Metadata; footer[bloom.FilterKey] != filter.Encode() || footer[bloom.TypeKey] != bloom.Type ||
			len(file.keys) > 0 && (footer[datafile.MinKey] != slices.Min(file.keys) || footer[datafile.MaxKey] != slices.Max(file.keys)) {
			t.Fatalf("the footer of %s does not describe its keys", slice.Base.Name)
		}
		files = append(files, file)
	}
	return files
}

// A file of another codec cannot be patched, so a table whose codec alternates is always encoded anew.
func TestPatchingGivesWhatEncodingAnewDoes(t *testing.T) {
	forShapes(t, []string{"cow", "cow bucket"}, func(t *testing.T, patched *fixture) {
		plain, r := newFixture(t, patched.opts), rand.New(rand.NewPCG(1, 0))
		const keys = 12_000
		rounds := [2]map[string]int{{}, {}} // by instant
		for round := range 9 {
			// The first round loads some keys twice. Later ones update, then also add, then also delete and move.
			rows, kinds, op := make([]row, 1+r.IntN(200)), []batch.RowKind(nil), Upsert
			if round == 0 {
				rows, op = make([]row, keys+500), Insert
			}
			for i := range rows {
				id, kind := r.Int64N(keys+int64(min(round%3, 1))*1000), batch.Insert
				if round == 0 {
					id = int64(i % keys)
				}
				rows[i] = row{id, fmt.Sprint(id / 11_000), r.Int64N(int64(round) + 2), fmt.Sprint(r.Int64())}
				if round%3 == 2 && r.IntN(4) == 0 {
					rows[i].Part, kind = "1", []batch.RowKind{batch.Insert, batch.Delete}[r.IntN(2)]
				}
				kinds = append(kinds, kind)
			}
			plain.opts.Compression = []string{"none", "snappy"}[round%2]
			var results [2]Result
			var lines [2][]string
			for i, f := range []*fixture{patched, plain} {
				f.opts.Operation = op
				result := f.put(rows, WithKinds(kinds))
				rounds[i][result.Instant] = round
				results[i] = Result{Inserted: result.Inserted, Updated: result.Updated, Deleted: result.Deleted}
				for _, file := range f.baseFiles() {
					for row, key := range file.keys {
						lines[i] = append(lines[i], fmt.Sprint(key, " is of round ", rounds[i][file.times[row]]))
					}
				}
				lines[i] = slices.Sorted(slices.Values(append(lines[i], f.lines("")...)))
			}
			if !slices.Equal(lines[0], lines[1]) || results[0] != results[1] {
				t.Fatalf("round %d gives %+v, want %+v:\n%s", round, results[0], results[1], differences(lines[1], lines[0]))
			}
		}
	})
}

func TestUpdatedRowsKeepTheirPlaces(t *testing.T) {
	f := newFixture(t, Options{})
	f.put([]row{{1, "a", 1, "x"}, {2, "a", 1, "x"}, {3, "a", 1, "x"}})
	f.put([]row{{4, "a", 2, "y"}, {2, "a", 2, "y"}, {1, "a", 2, "y"}})
	if keys := f.baseFiles()[0].keys; !slices.Equal(keys, []string{"1", "2", "3", "4"}) {
		t.Errorf("the file has the keys %q", keys)
	}
}
