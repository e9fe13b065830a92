package batch_test

import (
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/batchtest"
)

func TestCopiesKeepRows(t *testing.T) {
	columns := batchtest.Schema(t, batchtest.AllTypes)
	for seed := range uint64(30) {
		r := rand.New(rand.NewPCG(seed, 0))
		src := batchtest.Random(r, columns, 40)
		lines := batchtest.Lines(src)
		var rows []int32
		var picked []string
		for range 60 {
			row := r.IntN(len(lines))
			rows, picked = append(rows, int32(row)), append(picked, lines[row])
		}
		taken, part := src.Take(rows), src.Slice(5, 20)
		part.AppendRange(taken, 10, 60) // must not write into src
		part.AppendRows(src, rows)
		if err := part.Validate(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		want := slices.Concat(picked, lines[5:20], picked[10:], picked, lines)
		if diff := cmp.Diff(want, batchtest.Lines(taken, part, src)); diff != "" {
			t.Fatalf("seed %d: %s", seed, diff)
		}
		for c, v := range taken.Columns {
			if batch.Compare(v, 0, src.Columns[c], int(rows[0])) != 0 {
				t.Fatalf("seed %d: a copy of %s differs", seed, columns[c].Name)
			}
		}
	}
}

func vectorOf(t testing.TB, typeText string) *batch.Vector {
	t.Helper()
	return batch.NewVector(batchtest.Schema(t, "c "+typeText)[0].Type)
}

func TestTextRoundTrips(t *testing.T) {
	b := batchtest.Random(rand.New(rand.NewPCG(1, 0)), batchtest.Schema(t, batchtest.AllTypes), 300)
	for _, v := range b.Columns {
		for row := range v.Len() {
			if v.IsNull(row) || v.Type.Kind.IsNested() {
				continue
			}
			text, again := string(v.AppendText(nil, row)), batch.NewVector(v.Type)
			if err := again.Parse(text); err != nil || batch.Compare(v, row, again, 0) != 0 {
				t.Fatalf("%s %q did not come back: %v", v.Type, text, err)
			}
		}
	}
}

func TestParse(t *testing.T) {
	for _, c := range []struct{ typeText, text, want string }{
		{"DECIMAL(5,2)", "-.5", "-0.50"},
		{"DECIMAL(5,2)", "1.2500e2", "125.00"},
		{"DECIMAL(5,2)", "1.234", "more than 2 digits after the point"},
		{"DECIMAL(5,2)", "1000", "out of range"},
		{"DECIMAL(38,0)", strings.Repeat("9", 39), "more than 38 digits"},
		{"DECIMAL(5,2)", "1,5", "not a number"},
		{"TINYINT", "128", "out of range"},
		{"BIGINT", "1.0", "expected a whole number"},
		{"FLOAT", "0.1", "0.1"},
		{"FLOAT", "1e39", "out of range"},
		{"DOUBLE", "-Infinity", "-Infinity"},
		{"DATE", "1969-12-31", "1969-12-31"},
		{"DATE", "2027-02-30", "expected yyyy-mm-dd"},
		{"TIME(3)", "01:02:03.5", "01:02:03.500"},
		{"TIMESTAMP(3)", "2027-01-02T01:00:00+02:00", "2027-01-01 23:00:00"},
		{"TIMESTAMP(6)", "1969-12-31 23:59:59.999999", "1969-12-31 23:59:59.999999"},
		{"TIMESTAMP(3)", "2027-01-02 00:00:00.0001", "more than 3 digits after the second"},
	} {
		v := vectorOf(t, c.typeText)
		if err := v.Parse(c.text); err != nil {
			if !strings.HasSuffix(err.Error(), c.want) || v.Len() != 0 {
				t.Errorf("%s %s: got %v, want %s", c.typeText, c.text, err, c.want)
			}
		} else if got := string(v.AppendText(nil, 0)); got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.typeText, c.text, got, c.want)
		}
	}
}

func TestOrder(t *testing.T) {
	v := vectorOf(t, "DOUBLE")
	v.AppendNull()
	v.Floats = append(v.Floats, math.Inf(-1), 0, math.Inf(1), math.NaN())
	for row := 1; row < v.Len(); row++ {
		if batch.Compare(v, row-1, v, row) >= 0 || batch.Compare(v, row, v, row-1) <= 0 {
			t.Errorf("row %d is not above the one before", row)
		}
	}
}

func TestValidate(t *testing.T) {
	for _, c := range []struct {
		column string
		fill   func(v *batch.Vector)
		want   string
	}{
		{"INT NOT NULL", (*batch.Vector).AppendNull, "row 1, column c: null in a NOT NULL"},
		{"INT", func(v *batch.Vector) { v.Ints = []int64{0, 1 << 31} }, "row 2, column c: the stored value 2147483648"},
		{"INT", func(v *batch.Vector) { v.Floats = []float64{1} }, "0 values of INT for 1 rows"},
		{"TIMESTAMP(3)", func(v *batch.Vector) { v.Ints = []int64{1} }, "finer than"},
		{"STRING", func(v *batch.Vector) { v.AppendString("\xff") }, "not UTF-8"},
		{"STRING", func(v *batch.Vector) { v.Spans = []batch.Span{{End: 1}} }, "out of range"},
		{"ARRAY<INT NOT NULL>", func(v *batch.Vector) { v.Children[0].AppendNull(); v.AppendList(1) }, "element: null"},
		{"ARRAY<TINYINT>", func(v *batch.Vector) {
			v.Children[0].Ints, v.Nulls = []int64{1, 999, 999, 2, 3, 300}, []bool{false, true}
			v.Spans = []batch.Span{{End: 1}, {Start: 1, End: 2}, {Start: 3, End: 5}, {Start: 6, End: 6}, {Start: 5, End: 6}}
		}, "row 5, column c: element: the stored value 300"},
		{"ROW<a TINYINT>", func(v *batch.Vector) { v.Children[0].Ints, v.Nulls = []int64{999, 1, 300}, []bool{true} }, "row 3, column c: a: the stored value 300"},
		{"STRING", func(v *batch.Vector) { v.AppendString("1234567\xc3"); v.AppendString("\xa92345678") }, "row 1, column c: \"1234567"},
		{"INT", func(v *batch.Vector) { v.Type.Kind = schema.BigInt }, "BIGINT stands for INT"},
	} {
		b := batch.New(batchtest.Schema(t, "c "+c.column))
		c.fill(b.Columns[0])
		if err := b.Validate(); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.column, err, c.want)
		}
	}
}

func FuzzParseDecimal(f *testing.F) {
	for _, text := range []string{"0", "-12.50", "1e-3", "+.5E+2", strings.Repeat("9", 38)} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := batch.ParseDecimal(text)
		if err != nil {
			return
		}
		want, _ := new(big.Rat).SetString(text)
		got, _ := new(big.Rat).SetString(d.String())
		if want == nil || got.Cmp(want) != 0 || batch.Int128FromBytes(d.Unscaled.AppendBytes(nil, 16)) != d.Unscaled {
			t.Fatalf("%q was read as %s", text, d)
		}
	})
}
