package logfile_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/hudi/huditest"
	"github.com/skep-lake/skep/internal/hudi/logfile"
)

func scanBytes(t *testing.T, data []byte) []logfile.Block {
	t.Helper()
	blocks, err := logfile.Scan(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		t.Fatal(err)
	}
	return blocks
}

func sampleLog(t *testing.T, name string) []byte {
	t.Helper()
	paths, _ := filepath.Glob(filepath.Join(huditest.Samples(t), "logs", name, ".*"))
	data, err := os.ReadFile(paths[0])
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestKryoDeletesThatHudiWrote(t *testing.T) {
	data := sampleLog(t, "delete_v2")
	got, err := logfile.Deletes(scanBytes(t, data)[0].Content(bytes.NewReader(data)))
	want := []logfile.Delete{
		{"k1", "city=x", int32(0)}, {"k2", "city=x", int64(1700000000001)}, {"k", "", "s1"}, {"kéy", "city=x", int32(7)},
		{strings.Repeat("a", 70), "city=x", 1.5}, {"k6", "city=x", batch.Decimal{Unscaled: batch.Int128Of(1250), Scale: 2}},
	}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v\n%s", err, diff)
	}
}

func TestRollbackBlockThatHudiWrote(t *testing.T) {
	blocks := scanBytes(t, sampleLog(t, "rollback"))
	if len(blocks) != 1 || blocks[0].Type != logfile.CommandBlock || blocks[0].Header[logfile.HeaderTarget] != "20250126040826878" {
		t.Errorf("got %+v", blocks)
	}
}

func TestScanGoesOnAfterACorruptBlock(t *testing.T) {
	good := logfile.AppendRollbackBlock(nil, "2", "1")
	for size := 1; size < len(good); size++ {
		var types []logfile.BlockType
		for _, b := range scanBytes(t, slices.Concat(good, good[:size], good, good[:size])) {
			types = append(types, b.Type)
		}
		want := []logfile.BlockType{logfile.CommandBlock, logfile.CorruptBlock, logfile.CommandBlock, logfile.CorruptBlock}
		if !slices.Equal(types, want) {
			t.Errorf("with blocks cut to %d bytes: got types %v", size, types)
		}
	}
}

func TestRecordsOfAnySizeComeBack(t *testing.T) {
	var records logfile.RecordBuffer
	for _, sizes := range [][]int{{256<<10 - 6, 0, 700 << 10, 1}, {256<<10 - 4}, {3}} {
		var want, got []string
		for i, size := range sizes {
			want = append(want, strings.Repeat("abcdefg"[i:], size)[:size])
			records.Add([]byte(want[i]))
		}
		var file bytes.Buffer
		if err := records.WriteBlock(&file, "1", "{}"); err != nil {
			t.Fatal(err)
		}
		for record, err := range logfile.Records(scanBytes(t, file.Bytes())[0].Content(bytes.NewReader(file.Bytes()))) {
			if got = append(got, string(record)); err != nil {
				t.Fatal(err)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("the records of %v bytes have changed", sizes)
		}
	}
}

func FuzzLogFile(f *testing.F) {
	var records logfile.RecordBuffer
	records.Add([]byte("abc"))
	var block bytes.Buffer
	if err := records.WriteBlock(&block, "1", "{}"); err != nil {
		f.Fatal(err)
	}
	f.Add(block.Bytes())
	for _, version := range []int{2, 3} {
		f.Add(logfile.AppendDeleteBlock(nil, "1", version, "p", [][]byte{[]byte("key"), []byte("é😀")}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		file := bytes.NewReader(data)
		blocks, err := logfile.Scan(file, file.Size())
		var end int64
		for _, b := range blocks {
			if b.Start != end {
				t.Fatalf("a block starts at %d, and the one before ended at %d", b.Start, end)
			}
			end = b.End
			size := 0
			for record := range logfile.Records(b.Content(file)) {
				size += len(record)
			}
			if deletes, _ := logfile.Deletes(b.Content(file)); max(size, len(deletes)) > len(data) {
				t.Fatalf("%d bytes gave %d deletes and %d bytes of records", len(data), len(deletes), size)
			}
		}
		if err == nil && end != file.Size() {
			t.Fatalf("the blocks end at %d of %d bytes", end, len(data))
		}
	})
}
