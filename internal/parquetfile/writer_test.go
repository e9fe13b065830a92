package parquetfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go/format"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/batchtest"
)

// column returns a batch of one column out of the text of its values.
func column(t testing.TB, declaration string, values ...string) *batch.Batch {
	t.Helper()
	b := batch.New(batchtest.Schema(t, "c "+declaration))
	for _, value := range values {
		if value == "NULL" {
			b.Columns[0].AppendNull()
		} else if err := b.Columns[0].Parse(value); err != nil {
			t.Fatal(err)
		}
	}
	return b
}

func TestMetadataIsSetAfterTheRows(t *testing.T) {
	var out bytes.Buffer
	rows := column(t, "INT", "1")
	w := must(NewWriter(&out, rows.Schema, Options{}))(t)
	err := w.Write(rows)
	bloom := strings.Repeat("A", 500_000)
	w.SetMetadata("bloom", bloom)
	w.SetMetadata("empty", "")
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	got := open(t, out.Bytes()).Metadata
	if _, ok := got["empty"]; !ok || got["bloom"] != bloom || len(got) != 2 {
		t.Errorf("got %.100q", got)
	}
}

func TestDictionaryFallsBack(t *testing.T) {
	dictionaryOnly := []format.Encoding{format.RLE, plainDictionary}
	both := append(slices.Clip(dictionaryOnly), format.Plain)
	for _, test := range []struct {
		name, declaration string
		value             func(row int) string
		want              []format.Encoding
	}{
		{"few", "STRING", func(row int) string { return fmt.Sprint("a longer value ", row%50) }, dictionaryOnly},
		{"zero bytes", "STRING", func(row int) string { return strings.Repeat("\x00", row%12) }, dictionaryOnly},
		{"unique", "STRING", func(row int) string { return fmt.Sprint(row) }, both},
		{"many", "BIGINT", func(row int) string { return fmt.Sprint(row / 2) }, both},
		{"null", "BIGINT", func(int) string { return "NULL" }, []format.Encoding{format.RLE, format.Plain}},
	} {
		values := make([]string, 3*maxDictionaryValues)
		for row := range values {
			values[row] = test.value(row)
		}
		rows := column(t, test.declaration, values...)
		data := encode(t, Options{}, rows)
		if got := open(t, data).footer.RowGroups[0].Columns[0].Chunk.Encodings; !slices.Equal(got, test.want) {
			t.Errorf("%s: encodings are %v, want %v", test.name, got, test.want)
		}
		sameRows(t, rows, decode(t, data))
	}
}

func TestLargeValuesMakeSmallGroupsAndBatches(t *testing.T) {
	rows := batch.New(batchtest.Schema(t, "c ARRAY<BYTES>"))
	value := make([]byte, 1<<20)
	for i := range 40 {
		value[0] = byte(i)
		rows.Columns[0].Children[0].AppendBytes(value)
		rows.Columns[0].AppendList(1)
	}
	const limit = 4 << 20
	for _, group := range open(t, encode(t, Options{Codec: Uncompressed, RowGroupSize: limit}, rows)).RowGroups {
		if group.Size > 2*limit {
			t.Errorf("a row group takes %d bytes", group.Size)
		}
	}
	f := open(t, encode(t, Options{}, rows))
	r, b := f.NewReader(nil, nil), batch.New(f.Schema)
	defer r.Close()
	if err := r.Read(b, 1000); err != nil || b.Size() > batchSize || len(f.RowGroups) != 1 {
		t.Errorf("read %d bytes of %d row groups: %v", b.Size(), len(f.RowGroups), err)
	}
	sameRows(t, rows.Slice(0, b.Len()), b)
}

func TestSizeIsNearTheTruth(t *testing.T) {
	rows := batchtest.Random(rand.New(rand.NewPCG(1, 0)), batchtest.Schema(t, batchtest.AllTypes), 20_000)
	w := must(NewWriter(io.Discard, rows.Schema, Options{}))(t)
	err := w.Write(rows)
	estimate := w.Size()
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	if ratio := float64(estimate) / float64(w.Size()); ratio < 0.7 || ratio > 1.3 {
		t.Errorf("estimated %d bytes for a file of %d", estimate, w.Size())
	}
}

func TestWriteRefusesWhatDoesNotFit(t *testing.T) {
	for want, rows := range map[string]*batch.Batch{
		"column c: null in a NOT NULL column": column(t, "INT", "1", "NULL"),
		"does not fit":                        column(t, "STRING", "1"),
	} {
		w := must(NewWriter(io.Discard, batchtest.Schema(t, "c INT NOT NULL"), Options{}))(t)
		if err := w.Write(rows); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestOutputErrorsAreReported(t *testing.T) {
	full := errors.New("the disk is full")
	in, out := io.Pipe()
	in.CloseWithError(full)
	rows := column(t, "INT", "1")
	w := must(NewWriter(out, rows.Schema, Options{RowGroupSize: 1}))(t)
	if written, closed := w.Write(rows), w.Close(); !errors.Is(written, full) || !errors.Is(closed, full) {
		t.Errorf("Write gave %v and Close %v", written, closed)
	}
}

func TestParseCodec(t *testing.T) {
	for name, want := range map[string]Codec{"snappy": Snappy, "GZIP": Gzip, "zstd": Zstd, "none": Uncompressed, "uncompressed": Uncompressed} {
		if got, err := ParseCodec(name); got != want || err != nil {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
	if _, err := ParseCodec("lzo"); err == nil {
		t.Error("lzo was accepted")
	}
}

func TestCompressionResumesAfterNoise(t *testing.T) {
	const noise, rows, size = 1_000, 30_000, 256
	b, random := batch.New(batchtest.Schema(t, "c BYTES")), rand.NewChaCha8([32]byte{})
	for row := range rows {
		value := make([]byte, size)
		if _, _ = random.Read(value[:8]); row < noise {
			_, _ = random.Read(value)
		}
		b.Columns[0].AppendBytes(value)
	}
	data := encode(t, Options{PageSize: 32 << 10}, inSteps(b, 128)...)
	if sameRows(t, b, decode(t, data)); len(data) > rows*size/4 {
		t.Errorf("the file takes %d bytes", len(data))
	}
}

func TestOneWriteOfLongListsKeepsToThePageSize(t *testing.T) {
	const pageSize = 8 << 10
	b := batch.New(batchtest.Schema(t, "c ARRAY<STRING>"))
	for row, lists := 0, b.Columns[0]; row < 3*stride; row++ {
		for i := range row % 7 {
			lists.Children[0].AppendString(fmt.Sprint("element ", i, " of row ", row))
		}
		lists.AppendList(row % 7)
	}
	data := encode(t, Options{PageSize: pageSize}, b)
	sameRows(t, b, decode(t, data))
	chunks := must(open(t, data).openChunks(0))(t)
	defer chunks.close()
	if err := chunks.load(0); err != nil || !chunks.hasPlainPages() {
		t.Fatalf("no plain pages: %v", err)
	}
	for _, page := range chunks.pages {
		if size := page.header.UncompressedPageSize; page.isPlain() && size > 2*pageSize {
			t.Errorf("a page takes %d bytes", size)
		}
	}
}
