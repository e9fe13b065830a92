package parquetfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"github.com/parquet-go/parquet-go"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/batchtest"
)

func tryPatch(f *File, options Options, p Patch, more *batch.Batch) ([]byte, error) {
	var out bytes.Buffer
	w, err := NewWriter(&out, f.Schema, options)
	if err != nil {
		return nil, err
	}
	if err = w.Patch(f, p); err == nil && more != nil {
		err = w.Write(more)
	}
	err = errors.Join(err, w.Close())
	return out.Bytes(), err
}

// randomPatch edits some rows, or a stretch of them, with values that source has in some or all columns.
// It returns the rows to write afterwards, and all those that the file should then have.
func randomPatch(r *rand.Rand, old *batch.Batch, source func(rows int) *batch.Batch) (p Patch, more, want *batch.Batch) {
	oneIn, dropOneIn := []int{1, 7, 300, 2000}[r.IntN(4)], []int{1, 4, math.MaxInt, math.MaxInt}[r.IntN(4)]
	from, to := 0, old.Len()
	if oneIn == 1 {
		from = r.IntN(to+1) * r.IntN(2)
		to = from + r.IntN(to-from+1)
	}
	var replaced, result []int32
	for row := range old.Len() {
		switch {
		case row < from || row >= to || r.IntN(oneIn) > 0:
			result = append(result, int32(row))
		case r.IntN(dropOneIn) == 0:
			p.Edits = append(p.Edits, Edit{Row: int64(row), Drop: true})
		default:
			p.Edits, result = append(p.Edits, Edit{Row: int64(row)}), append(result, int32(old.Len()+len(replaced)))
			replaced = append(replaced, int32(row))
		}
	}
	p.Rows = source(len(replaced))
	for i, keepSome := 0, r.IntN(4) > 0; i < len(old.Columns) && keepSome; i++ {
		if r.IntN(2) == 0 {
			if p.Rows.Columns[i] = old.Columns[i].Take(replaced); r.IntN(4) == 0 {
				p.Same = append(p.Same, i)
			}
		}
	}
	all, want := batch.New(old.Schema), batch.New(old.Schema)
	all.AppendRange(old, 0, old.Len())
	all.AppendRange(p.Rows, 0, p.Rows.Len())
	want.AppendRows(all, result)
	if p.More = r.IntN(3) == 0; p.More {
		more = source(1 + r.IntN(1<<r.IntN(10)))
		want.AppendRange(more, 0, more.Len())
	}
	return p, more, want
}

// inSteps cuts rows up, since a page can end only between two writes.
func inSteps(rows *batch.Batch, step int) (parts []*batch.Batch) {
	for from := 0; from < rows.Len(); from += step {
		parts = append(parts, rows.Slice(from, min(from+step, rows.Len())))
	}
	return parts
}

// checkChunks compares each row group's footer with that of its rows encoded anew, and its sizes with its pages.
func checkChunks(t *testing.T, data []byte, want *batch.Batch) {
	t.Helper()
	f, from := open(t, data), 0
	for _, group := range f.footer.RowGroups {
		plain := open(t, encode(t, Options{Codec: Uncompressed}, want.Slice(from, from+int(group.Rows)))).footer.RowGroups[0]
		from += int(group.Rows)
		for i, column := range group.Columns {
			got, want := column.Chunk, plain.Columns[i].Chunk
			if diff := cmp.Diff(want.Statistics, got.Statistics, cmpopts.EquateEmpty()); diff != "" || got.Values != want.Values {
				t.Fatalf("%s has %d values of %d, and its statistics differ:\n%s", got.Path, got.Values, want.Values, diff)
			}
			var stored storedChunk
			if err := stored.open(f.leaves[i], &got, data[got.start():][:got.CompressedSize]); err != nil {
				t.Fatal(err)
			}
			pages, size, counted := stored.pages, 0, 0
			if stored.dictionary != nil {
				pages = append(pages, *stored.dictionary)
			}
			for _, page := range pages {
				size += len(page.all) - len(page.body) + int(page.header.UncompressedPageSize)
			}
			for _, count := range got.PageCounts {
				counted += int(count.Count)
			}
			if int64(size) != got.UncompressedSize || counted != len(pages) {
				t.Fatalf("%s declares %d pages of %d bytes, and has %d of %d", got.Path, counted, got.UncompressedSize, len(pages), size)
			}
		}
	}
}

func TestPatchGivesWhatEncodingAnewDoes(t *testing.T) {
	columns := batchtest.Schema(t, allTypes+", unique STRING, serial BIGINT, noise DOUBLE, file STRING")
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			r := rand.New(rand.NewPCG(seed, 1))
			source := func(n int) *batch.Batch {
				rows, unique := batchtest.Random(r, columns, n), batch.New(columns[len(columns)-4:])
				for range n { // values that never repeat get plain pages
					unique.Columns[0].AppendString(fmt.Sprint(r.Int64()))
					unique.Columns[1].Ints = append(unique.Columns[1].Ints, r.Int64())
					unique.Columns[2].Floats = append(unique.Columns[2].Floats, r.NormFloat64())
					unique.Columns[3].AppendString("unnamed")
					if r.IntN(3000) == 0 {
						unique.Columns[2].Floats[0] = math.NaN()
					}
				}
				copy(rows.Columns[len(columns)-4:], unique.Columns)
				return rows
			}
			rows := source([]int{1, 40, 2500}[min(seed, 2)])
			options := Options{Codec: []Codec{Snappy, Uncompressed}[seed%2], RowGroupSize: int(seed%3/2) * 300_000, PageSize: []int{0, 300, 2000}[r.IntN(3)]}
			data := encode(t, options, inSteps(rows, 200)...)
			for round := range 4 {
				p, more, want := randomPatch(r, rows, source)
				name, named := len(columns)-1, want.Len()
				if more != nil {
					named -= more.Len()
				}
				p.Constants = map[int]string{name: fmt.Sprint("round ", round)}
				names := column(t, "STRING", slices.Repeat([]string{p.Constants[name]}, named)...).Columns[0]
				names.AppendRange(want.Columns[name], named, want.Len())
				want.Columns[name] = names
				f := open(t, data)
				if round%2 == 1 { // as if it were remote
					f = must(Open(struct{ io.ReaderAt }{bytes.NewReader(data)}, int64(len(data))))(t)
				}
				data, rows = must(tryPatch(f, options, p, more))(t), want
				sameRows(t, want, decode(t, data))
				checkChunks(t, data, want)
			}
		})
	}
}

func TestParquetGoReadsPatchedFiles(t *testing.T) {
	r, options := rand.New(rand.NewPCG(2, 1)), Options{Codec: Zstd, PageSize: 1000}
	orders := randomOrders(4000)
	pool := decode(t, oracleFile(t, orders))
	source := func(n int) *batch.Batch { from := r.IntN(pool.Len() - n + 1); return pool.Slice(from, from+n) }
	rows := pool.Slice(0, 2000)
	data := encode(t, options, inSteps(rows, 300)...)
	read := func(data []byte) []order {
		return must(parquet.Read[order](bytes.NewReader(data), int64(len(data))))(t)
	}
	for round := range 6 {
		p, more, want := randomPatch(r, rows, source)
		data, rows = must(tryPatch(open(t, data), options, p, more))(t), want
		if diff := cmp.Diff(read(encode(t, options, want)), read(data)); diff != "" {
			t.Fatalf("round %d: %s", round, diff)
		}
	}
}

func numbered(t *testing.T, format string, n int) *batch.Batch {
	values := make([]string, n)
	for i := range values {
		values[i] = fmt.Sprintf(format, i)
	}
	return column(t, "STRING", values...)
}

func TestPatchLeavesNoTraceOfOldValues(t *testing.T) {
	options := Options{Codec: Uncompressed}
	f := open(t, encode(t, options, numbered(t, "secret %05d.", 20_000)))
	// The least value and another of the dictionary, then one of a plain page and the greatest.
	edits := []Edit{{0, true}, {7, false}, {9000, false}, {19_999, true}}
	data := must(tryPatch(f, options, Patch{Edits: edits, Rows: column(t, "STRING", "secret 1", "NULL")}, nil))(t)
	for _, edit := range edits {
		if value := fmt.Sprintf("secret %05d.", edit.Row); bytes.Contains(data, []byte(value)) {
			t.Errorf("the file still holds %q", value)
		}
	}
}

func TestPatchGivesUpADictionaryThatGrows(t *testing.T) {
	const n = 3000
	p := Patch{Rows: numbered(t, "%d"+strings.Repeat("-", 1000), n-100)}
	for row := range p.Rows.Len() {
		p.Edits = append(p.Edits, Edit{Row: int64(row)})
	}
	old, want := column(t, "STRING", slices.Repeat([]string{"~"}, n)...), column(t, "STRING")
	want.AppendRange(p.Rows, 0, p.Rows.Len())
	want.AppendRange(old, p.Rows.Len(), n)
	options := Options{Codec: Uncompressed}
	data := must(tryPatch(open(t, encode(t, options, old)), options, p, nil))(t)
	sameRows(t, want, decode(t, data))
	checkChunks(t, data, want)
	if c := open(t, data).footer.RowGroups[0].Columns[0].Chunk; c.DataOffset-c.DictionaryOffset > 2*maxDictionaryBytes {
		t.Errorf("the dictionary takes %d bytes", c.DataOffset-c.DictionaryOffset)
	}
}

func TestSmallAppendsDoNotFragmentAFile(t *testing.T) {
	rows := numbered(t, "row %d", 6000)
	data := encode(t, Options{}, rows.Slice(0, 5000))
	for _, part := range inSteps(rows.Slice(5000, 6000), 20) {
		data = must(tryPatch(open(t, data), Options{}, Patch{Rows: rows.Slice(0, 0), More: true}, part))(t)
	}
	sameRows(t, rows, decode(t, data))
	if plain := encode(t, Options{}, rows); len(data) != len(plain) {
		t.Errorf("the file takes %d bytes, and %d if it is written at once", len(data), len(plain))
	}
}

func TestOnlyOurOwnFilesArePatched(t *testing.T) {
	foreign := oracleFile(t, randomOrders(5), parquet.Compression(&parquet.Snappy))
	rows := decode(t, foreign)
	wider := &batch.Batch{Schema: slices.Clone(rows.Schema), Columns: rows.Columns}
	wider.Schema[0].Nullable = true
	w := must(NewWriter(io.Discard, rows.Schema, Options{}))(t)
	for name, data := range map[string][]byte{
		"another writer": foreign, "another codec": encode(t, Options{Codec: Gzip}, rows), "other levels": encode(t, Options{}, wider),
		"fewer columns": encode(t, Options{}, &batch.Batch{Schema: rows.Schema[:3], Columns: rows.Columns[:3]}),
	} {
		if w.CanPatch(open(t, data)) {
			t.Errorf("a file of %s would be patched", name)
		}
	}
	if !w.CanPatch(open(t, encode(t, Options{}, rows))) {
		t.Error("our own file would not be patched")
	}
}

func TestPatchRefusesDamage(t *testing.T) {
	r, options := rand.New(rand.NewPCG(3, 1)), Options{Codec: Uncompressed}
	rows := batchtest.Random(r, batchtest.Schema(t, allTypes), 20)
	data := encode(t, options, rows)
	p := Patch{Edits: []Edit{{3, false}, {11, true}, {19, false}}, Rows: rows.Slice(0, 2)}
	damaged := slices.Clone(data)
	damaged[open(t, data).footer.RowGroups[0].Columns[1].Offset-1]++
	if _, err := tryPatch(open(t, damaged), options, Patch{Rows: rows.Slice(0, 0)}, nil); !errors.Is(err, ErrCorrupt) {
		t.Errorf("a page that fails its checksum was copied: %v", err)
	}
	data = withoutChecksums(t, data)
	for range 500 { // must not panic
		damaged := slices.Clone(data)
		damaged[r.IntN(len(damaged))] ^= byte(1 + r.IntN(255))
		if f, err := Open(bytes.NewReader(damaged), int64(len(damaged))); err == nil {
			_, _ = tryPatch(f, options, p, nil)
		}
	}
}

func TestCopyGroupAddsTheOtherColumns(t *testing.T) {
	want := batchtest.Random(rand.New(rand.NewPCG(4, 1)), batchtest.Schema(t, allTypes), 900)
	var halves [2]batch.Batch
	for i, v := range want.Columns {
		half := &halves[i%2]
		half.Schema, half.Columns = append(half.Schema, want.Schema[i]), append(half.Columns, v)
	}
	f := open(t, encode(t, Options{RowGroupSize: 20_000}, inSteps(&halves[1], 100)...))
	var out bytes.Buffer
	w, from := must(NewWriter(&out, want.Schema, Options{}))(t), 0
	w.Helpers = 3
	for i, group := range f.RowGroups {
		others := halves[0].Slice(from, from+int(group.Rows))
		if err := w.CopyGroup(f, i, func(yield func(*batch.Batch, error) bool) { yield(others, nil) }); err != nil {
			t.Fatal(err)
		}
		from += others.Len()
	}
	if err := w.Close(); err != nil || len(f.RowGroups) < 2 {
		t.Fatalf("%d row groups: %v", len(f.RowGroups), err)
	}
	sameRows(t, want, decode(t, out.Bytes()))
	checkChunks(t, out.Bytes(), want)
}
