package parquetfile

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/batchtest"
)

// scan does all that a caller might with a file, for its first few batches.
func scan(data []byte) error {
	f, err := Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	for group := range f.RowGroups {
		for column := range f.Schema {
			f.Stats(group, column)
		}
	}
	r, b := f.NewReader(nil, nil), batch.New(f.Schema)
	defer r.Close()
	for range 100 {
		if err := r.Read(b, 7); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		batchtest.Lines(b)
	}
	return nil
}

// withoutChecksums lets damage reach the decoders.
func withoutChecksums(t testing.TB, data []byte) []byte {
	t.Helper()
	pages := []byte(magic)
	f := open(t, data)
	for _, group := range f.footer.RowGroups {
		for i := range group.Columns {
			c := &group.Columns[i].Chunk
			rest := data[c.start():][:c.CompressedSize]
			c.DictionaryOffset, c.DataOffset = 0, int64(len(pages))
			for len(rest) > 0 {
				var header format.PageHeader
				rest = rest[must(decodeThrift(rest, &header))(t):]
				header.CRC = 0
				pages = slices.Concat(pages, must(thrift.Marshal(&compact, &header))(t), rest[:header.CompressedPageSize])
				rest = rest[header.CompressedPageSize:]
			}
			c.CompressedSize = int64(len(pages)) - c.DataOffset
		}
	}
	return framed(pages, must(thrift.Marshal(&compact, &f.footer))(t))
}

func seedFiles(t testing.TB) [][]byte {
	t.Helper()
	rows := batchtest.Random(rand.New(rand.NewPCG(6, 0)), batchtest.Schema(t, allTypes), 20)
	files := [][]byte{oracleFile(t, randomOrders(40)), oracleFile(t, randomOrders(20), parquet.Compression(&parquet.Lz4Raw))}
	for codec := range Uncompressed + 1 {
		files = append(files, encode(t, Options{Codec: codec}, rows))
	}
	for i, data := range files {
		files[i] = withoutChecksums(t, data)
		if err := scan(files[i]); err != nil {
			t.Fatal(err)
		}
	}
	return files
}

func FuzzRead(f *testing.F) {
	for _, data := range seedFiles(f) {
		f.Add(data)
	}
	f.Fuzz(func(_ *testing.T, data []byte) { _ = scan(data) })
}

func TestRandomDamageNeverPanics(t *testing.T) {
	r := rand.New(rand.NewPCG(8, 0))
	const tries = 200
	for i, data := range seedFiles(t) {
		refused := 0
		for range tries {
			damaged := slices.Clone(data)
			for range 1 + r.IntN(3) {
				damaged[r.IntN(len(damaged))] ^= byte(1 + r.IntN(255))
			}
			refused += boolToInt(scan(damaged) != nil)
		}
		if refused < tries/10 {
			t.Errorf("file %d: only %d of %d were refused", i, refused, tries)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	flat := encode(t, Options{}, column(t, "STRING", "first", "second"))
	nested := encode(t, Options{}, batchtest.Random(rand.New(rand.NewPCG(9, 0)), batchtest.Schema(t, "c ARRAY<INT>"), 50))
	chunkOf := func(f *footer) *chunk { return &f.RowGroups[0].Columns[0].Chunk }
	for want, data := range map[string][]byte{
		"only 0 bytes":             nil,
		"does not end in PAR1":     flat[:len(flat)-1],
		"declares a footer of":     flat[len(flat)-20:],
		"match its checksum":       bytes.Replace(flat, []byte("first"), []byte("fir5t"), 1),
		"footer cannot be decoded": framed([]byte(magic), bytes.Repeat([]byte{0xFC}, 8<<20)), // structs within structs
		"lies outside the file":    withFooter(t, flat, func(f *footer) { chunkOf(f).CompressedSize = 1 << 40 }),
		"runs past the end":        withFooter(t, flat, func(f *footer) { chunkOf(f).CompressedSize-- }),
		"declares 2 rows":          withFooter(t, flat, func(f *footer) { f.RowGroups = f.RowGroups[:0] }),
		"ends before its row":      withFooter(t, nested, func(f *footer) { f.RowGroups[0].Rows++ }),
		"more rows than":           withFooter(t, nested, func(f *footer) { f.RowGroups[0].Rows, f.Rows = 49, 49 }),
	} {
		if err := scan(data); !errors.Is(err, ErrCorrupt) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestDeclaredSizesAreNotTrusted(t *testing.T) {
	for codec := range decompressors {
		if buf, err := decompress(codec, nil, []byte{1, 2, 3}, maxPageSize); !errors.Is(err, ErrCorrupt) || cap(buf) > 0 {
			t.Errorf("%s: allocated %d bytes: %v", codec, cap(buf), err)
		}
	}
	// Blocks of 128 in 4 miniblocks, 2^31-1 values, and a first value.
	deltas := []byte{0x80, 1, 4, 0xFF, 0xFF, 0xFF, 0xFF, 7, 0}
	if declaresAtMost(format.DeltaBinaryPacked, deltas, 100) || declaresAtMost(format.DeltaByteArray, append([]byte{0x80, 1, 4, 1, 0}, deltas...), 100) {
		t.Error("a page of 100 values may declare billions")
	}
}

func TestDeclaredCountsAreNotTrusted(t *testing.T) {
	// The version, and then a list of structs for the schema.
	list := func(n int) []byte { return binary.AppendUvarint([]byte{0x15, 2, 0x19, 0xFC}, uint64(n)) }
	for name, footer := range map[string][]byte{
		"missing": list(10_000_000),
		"empty":   append(list(2_000_000), make([]byte, 2_000_001)...),
	} {
		var before, after runtime.MemStats
		data := framed([]byte(magic), footer)
		runtime.ReadMemStats(&before)
		err := scan(data)
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > 32<<20 {
			t.Errorf("a footer of millions of %s fields took %d MiB: %v", name, allocated>>20, err)
		}
	}
}

func TestColumnsShareOneLimitOfMemory(t *testing.T) {
	for _, test := range []struct{ declaration, value string }{{"STRING", strings.Repeat("x", 200_000)}, {"ARRAY<INT>", ""}} {
		one, wide := batch.New(batchtest.Schema(t, "c "+test.declaration)), &batch.Batch{}
		if v := one.Columns[0]; test.value != "" {
			v.AppendString(test.value)
		} else {
			v.Children[0].Ints = make([]int64, 20_000)
			v.AppendList(20_000)
		}
		for i := range 10 {
			wide.Schema, wide.Columns = append(wide.Schema, one.Schema[0]), append(wide.Columns, one.Columns[0])
			wide.Schema[i].Name = fmt.Sprint("c", i)
		}
		f := open(t, encode(t, Options{Codec: Zstd}, wide))
		few, all := f.NewReader([]int{0, 1}, nil), f.NewReader(nil, nil)
		few.limit, all.limit = 2<<20, 2<<20
		must(drain(few, 1))(t)
		if _, err := drain(all, 1); err == nil || !strings.Contains(err.Error(), "more than 2 MiB") {
			t.Errorf("%s: got %v", test.declaration, err)
		}
	}
}
