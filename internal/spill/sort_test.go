package spill

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"testing"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/batchtest"
)

func TestSorterIsStableWhateverItsBudget(t *testing.T) {
	columns := batchtest.Schema(t, "first BOOLEAN, second TINYINT, "+batchtest.AllTypes)
	rows := batchtest.Random(rand.New(rand.NewPCG(3, 0)), columns, 3000)
	order := make([]int32, rows.Len())
	for i := range order {
		order[i] = int32(i)
	}
	for _, v := range slices.Backward(rows.Columns[:2]) {
		slices.SortStableFunc(order, func(i, j int32) int { return batch.Compare(v, int(i), v, int(j)) })
	}
	want := batchtest.Lines(rows.Take(order))
	for _, bytes := range []int64{1, int64(rows.Size()), 1 << 40} {
		sorter := NewSorter(columns, []int{0, 1}, Budget{Bytes: bytes, Dir: t.TempDir()})
		for from := 0; from < rows.Len(); from += 100 {
			if err := sorter.Add(rows.Slice(from, from+100)); err != nil {
				t.Fatal(err)
			}
		}
		var got []string
		for sorted, err := range sorter.Sorted() {
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, batchtest.Lines(sorted)...)
		}
		if !slices.Equal(got, want) || (len(sorter.runs) == 0) != (bytes == 1<<40) {
			t.Errorf("with %d bytes and %d runs, %d rows came out, or in the wrong order", bytes, len(sorter.runs), len(got))
		}
		sorter.Close()
	}
}

func TestSorterAllocatesAboutItsBudget(t *testing.T) {
	const budget = 16 << 20
	rows := batchtest.Random(rand.New(rand.NewPCG(4, 0)), batchtest.Schema(t, "id BIGINT, a STRING, b STRING, c STRING, d ARRAY<STRING>"), 500)
	sorter := NewSorter(rows.Schema, []int{0}, Budget{Bytes: budget, Dir: t.TempDir()})
	defer sorter.Close()
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for len(sorter.runs) < 2 {
		if err := sorter.Add(rows); err != nil {
			t.Fatal(err)
		}
	}
	runtime.ReadMemStats(&after)
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > budget*3/2 {
		t.Errorf("a sorter of %d bytes has allocated %d", budget, allocated)
	}
}
