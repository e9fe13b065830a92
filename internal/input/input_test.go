package input_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/google/go-cmp/cmp"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/batchtest"
	"github.com/skep-lake/skep/internal/input"
)

// result is what an input gives.
type result struct {
	columns schema.Schema
	rows    []string // as JSON, after their kind if they have one
	notes   []string
	err     error
}

// load reads paths as the given columns or, with none, as inferred.
func load(t testing.TB, columns string, options input.Options, paths ...string) (r result) {
	t.Helper()
	options.Note = func(note string) { r.notes = append(r.notes, note) }
	in, err := input.Open(paths, options)
	if err != nil {
		return result{err: err}
	}
	defer in.Close()
	if columns != "" {
		r.columns = batchtest.Schema(t, columns)
	} else if r.columns, r.err = in.Infer(t.Context()); r.err != nil {
		return r
	}
	for rows, err := range in.Read(t.Context(), r.columns) {
		if r.err = err; err != nil {
			break
		}
		if err := rows.Batch.Validate(); err != nil {
			t.Fatal(err)
		}
		for i, line := range batchtest.Lines(rows.Batch) {
			if rows.Kinds != nil {
				line = rows.Kinds[i].String() + line
			}
			r.rows = append(r.rows, line)
		}
	}
	return r
}

func save(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// example is a file with either its rows, one a line, or a part of its error.
type example struct {
	name, columns, text string
	options             input.Options
	rows, err           string
}

func check(t *testing.T, examples []example) {
	t.Helper()
	for _, e := range examples {
		t.Run(e.name, func(t *testing.T) {
			r := load(t, e.columns, e.options, save(t, "data", e.text))
			if e.err != "" {
				r.wantError(t, e.err)
			} else {
				r.wantRows(t, strings.Split(e.rows, "\n"))
			}
		})
	}
}

func (r result) wantRows(t *testing.T, rows []string) {
	t.Helper()
	if r.err != nil {
		t.Fatal(r.err)
	}
	if diff := cmp.Diff(rows, r.rows); diff != "" {
		t.Fatalf("as %s: %.2000s", r.columns, diff)
	}
}

func (r result) wantError(t *testing.T, part string) {
	t.Helper()
	if r.err == nil || !strings.Contains(r.err.Error(), part) {
		t.Fatalf("got %.3q and error %v, want an error with %q", r.rows, r.err, part)
	}
}

func zipped(t testing.TB, text string) string {
	t.Helper()
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, err := io.WriteString(w, text)
	if err := errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func asCSV(b *batch.Batch) string {
	var text strings.Builder
	text.WriteString(strings.Join(b.Schema.Names(), ",") + "\n")
	for row := range b.Len() {
		fields := make([]string, len(b.Columns))
		for i, v := range b.Columns {
			if !v.IsNull(row) {
				fields[i] = `"` + strings.ReplaceAll(string(v.AppendText(nil, row)), `"`, `""`) + `"`
			}
		}
		text.WriteString(strings.Join(fields, ",") + "\n")
	}
	return text.String()
}

func TestEveryTypeComesBack(t *testing.T) {
	b := batchtest.Random(rand.New(rand.NewPCG(1, 2)), batchtest.Schema(t, batchtest.AllTypes), 4000)
	lines := batchtest.Lines(b)
	for name, text := range map[string]string{
		"csv":     asCSV(b),
		"jsonl":   strings.Join(lines, "\n"),
		"array":   "[\n" + strings.Join(lines, ",\n") + "]\n",
		"parquet": asParquet(t, b),
	} {
		t.Run(name, func(t *testing.T) {
			load(t, batchtest.AllTypes, input.Options{}, save(t, "data", text)).wantRows(t, lines)
			pipe := iotest.HalfReader(strings.NewReader(zipped(t, text)))
			load(t, batchtest.AllTypes, input.Options{Stdin: pipe}).wantRows(t, lines)
		})
	}
}

func TestOpenPipeDeliversRows(t *testing.T) {
	for name, c := range map[string]struct {
		format       input.Format
		columns      string
		first, later string
	}{
		"csv":        {0, "id INT, name STRING", "id,name\n1,a\n2,\"b", "\"\n"},
		"one column": {0, "id INT", "id\n1\n2", "\n"},
		"jsonl":      {0, "id INT", `{"id":1}` + "\n" + `{"id"`, ":2}\n"},
		"array":      {0, "id INT", `[{"id":1},`, `{"id":2}`},
		"debezium":   {input.Debezium, "id INT", `{"op":"c","after":{"id":1}}` + "\n", `{"op":"c","after":{"id":2}}` + "\n"},
	} {
		t.Run(name, func(t *testing.T) {
			stdin, w := io.Pipe()
			defer w.Close()
			in, err := input.Open(nil, input.Options{Stdin: stdin, Format: c.format})
			if err != nil || !in.IsStream() {
				t.Fatalf("not a stream: %v", err)
			}
			defer in.Close()
			ctx, cancel := context.WithCancel(t.Context())
			next, stop := iter.Pull2(in.Read(ctx, batchtest.Schema(t, c.columns)))
			defer stop()
			for i, text := range []string{c.first, c.later} {
				go fmt.Fprint(w, text)
				if rows, err, _ := next(); err != nil || rows.Batch.Len() != 1 || rows.Batch.Columns[0].Ints[0] != int64(i+1) {
					t.Fatalf("got %v, %v", rows.Batch, err)
				}
			}
			cancel()
			if _, err, _ := next(); !errors.Is(err, context.Canceled) {
				t.Fatalf("an idle pipe gave %v", err)
			}
		})
	}
}

func TestBrokenSourceIsNoEnd(t *testing.T) {
	broken := errors.New("broken")
	for _, text := range []string{"", "id\n1\n", `{"id":1}`} {
		r := load(t, "id INT", input.Options{Stdin: io.MultiReader(strings.NewReader(text), iotest.ErrReader(broken))})
		if !errors.Is(r.err, broken) {
			t.Errorf("%q gave %v", text, r.err)
		}
	}
	for _, text := range []string{"id\n1\n2\n", `{"id":1}` + "\n"} {
		whole := zipped(t, text)
		load(t, "id INT", input.Options{}, save(t, "cut.gz", whole[:len(whole)-4])).wantError(t, "cut.gz: unexpected EOF")
	}
}

func TestFilesAndGlobs(t *testing.T) {
	dir := filepath.Dir(save(t, "b.csv", "Name,ID\nb,2.5\n"))
	for name, text := range map[string]string{"a.csv.gz": zipped(t, "id\n1\n"), ".hidden.csv": "junk", "_SUCCESS": "", "c[1].JSON": `{"id":3,"age":7}`} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	stdin, err := os.Open(save(t, "d", "id\n4\n"))
	if err != nil {
		t.Fatal(err)
	}
	defer stdin.Close()
	load(t, "", input.Options{Stdin: stdin}, dir+"/*.csv*", dir+"/_*", dir+"/c[1].JSON", "-").wantRows(t, []string{
		`{"id":1,"name":null,"age":null}`, `{"id":2.5,"name":"b","age":null}`, `{"id":3,"name":null,"age":7}`, `{"id":4,"name":null,"age":null}`,
	})
	load(t, "", input.Options{}, dir+"/*.tsv").wantError(t, "no file matches")
	load(t, "", input.Options{}, dir+"/.*x").wantError(t, "no file matches")
	load(t, "", input.Options{}, dir).wantError(t, "is a directory")
	load(t, "", input.Options{}, "s3://lake/a.csv").wantError(t, "only local files")
	load(t, "", input.Options{}, "-", "-").wantError(t, "named twice")
}

func TestPresentColumnsAndProgress(t *testing.T) {
	for _, text := range []string{"c,a\n1,\n", `{"c":1,"a":null}`} {
		var last input.Progress
		in, err := input.Open([]string{save(t, "data", text)}, input.Options{Progress: func(p input.Progress) { last = p }})
		if err != nil {
			t.Fatal(err)
		}
		var present []bool
		for rows, err := range in.Read(t.Context(), batchtest.Schema(t, "a INT, b INT, c INT")) {
			if present = rows.Present; err != nil {
				t.Fatal(err)
			}
		}
		size := int64(len(text))
		if !cmp.Equal(present, []bool{true, false, true}) || last != (input.Progress{Rows: 1, Bytes: size, Total: size, Done: true}) {
			t.Errorf("%s: %v, %+v", text, present, last)
		}
	}
}

func TestLateFaultHasItsLine(t *testing.T) {
	const rows = 60_000
	load(t, "id INT, note STRING", input.Options{}, save(t, "late.csv", "id,note\r\n"+strings.Repeat("1,\"two long\r\nlines of text\"\r\n", rows)+"x,y\r\n")).
		wantError(t, fmt.Sprintf(`late.csv, line %d: column id: "x" is not a valid INT`, 2*rows+2))
	load(t, "id INT", input.Options{}, save(t, "late.json", strings.Repeat("{\n          \"id\": 1\n}\n", rows)+"{\n\"id\": true}")).
		wantError(t, fmt.Sprintf(`late.json, line %d: column id: "true" is not a valid INT`, 3*rows+2))
}

// endless repeats a byte.
type endless byte

func (e endless) Read(p []byte) (int, error) {
	return copy(p, bytes.Repeat([]byte{byte(e)}, len(p))), nil
}

func TestRecordSizeIsBounded(t *testing.T) {
	input.SetMaxRecordSize(t, 2<<20)
	for _, start := range []string{"id\n1\n\"", "{}\n\n{\"id\":\""} {
		r := load(t, "id STRING", input.Options{Stdin: io.MultiReader(strings.NewReader(start), endless('x'))})
		r.wantError(t, "line 3: the record is longer than 2 MiB")
	}
}

// FuzzInfer checks that whatever has a schema inferred for it gives valid rows or an error, in any format.
func FuzzInfer(f *testing.F) {
	for _, text := range []string{
		"a;b\n1,5;31/01/2027\n1.234;x\n", "T\n\na,b\n\"1,000.5\",(3)\n", `[{"a":[1,{"b":null}],"c":"2027-01-02T03:04:05Z"}]`,
		`{"op":"u","before":{"a":1},"after":{"a":2}}`,
	} {
		f.Add(text, false)
		f.Add(text, true)
	}
	f.Fuzz(func(t *testing.T, text string, isChangelog bool) {
		options := input.Options{Stdin: strings.NewReader(text)}
		if isChangelog {
			options.Format = input.Debezium
		}
		if r := load(t, "", options); r.err != nil && strings.Contains(r.err.Error(), "is not a valid") && !isChangelog {
			t.Fatalf("%s does not hold its own input: %v", r.columns, r.err)
		}
		options.Stdin = strings.NewReader(text)
		load(t, "a DECIMAL(9, 2), b TIMESTAMP(3), c ARRAY<ROW<b MAP<STRING, INT>>>", options)
	})
}

func TestNarrowFileMakesSmallBatchesOfAWideTable(t *testing.T) {
	const width, rows = 100, 25_000
	var columns schema.Schema
	for i := range width {
		columns = append(columns, schema.Field{Name: fmt.Sprint("c", i), Type: schema.Type{Kind: schema.Boolean}, Nullable: true})
	}
	for _, text := range []string{"c0\n" + strings.Repeat("1\n", rows), strings.Repeat("{}", rows)} {
		in, err := input.Open([]string{save(t, "data", text)}, input.Options{})
		if err != nil {
			t.Fatal(err)
		}
		total := 0
		for r, err := range in.Read(t.Context(), columns) {
			if err != nil || r.Batch.Len()*width > 1<<20 {
				t.Fatalf("a batch is too large, or %v", err)
			}
			total += r.Batch.Len()
		}
		if total != rows {
			t.Errorf("got %d of %d rows", total, rows)
		}
	}
}

func TestKeyThatJSONSeldomHas(t *testing.T) {
	rare, common := `{"a":1,"B":2}`, strings.Repeat(`{"a":1}`+strings.Repeat(" ", 1000), 3000)
	for path, stdin := range map[string]string{save(t, "late", common+rare): "", "-": rare + common} {
		in, err := input.Open([]string{path}, input.Options{Stdin: strings.NewReader(stdin)})
		if err != nil {
			t.Fatal(err)
		}
		batches := 0
		for rows, err := range in.Read(t.Context(), batchtest.Schema(t, "a INT, b INT, c INT")) {
			if batches++; err != nil || !cmp.Equal(rows.Present, []bool{true, true, false}) {
				t.Fatalf("%s, batch %d: %v, %v", path, batches, rows.Present, err)
			}
		}
		if err := in.Close(); err != nil || batches < 2 {
			t.Fatalf("%d batches, %v", batches, err)
		}
	}
}
