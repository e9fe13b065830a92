package spill_test

import (
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/internal/batchtest"
	"github.com/skep-lake/skep/internal/spill"
)

func TestBatchesComeBackAndLeaveNoFile(t *testing.T) {
	r, columns, dir := rand.New(rand.NewPCG(3, 4)), batchtest.Schema(t, batchtest.AllTypes), t.TempDir()
	batches := []*batch.Batch{batchtest.Random(r, columns, 1), batchtest.Random(r, columns, 0), batchtest.Random(r, columns, 501)}
	file, err := spill.Write(dir, slices.Values(batches))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	want := batchtest.Lines(batches...)
	for i, b := range batches {
		b.Reset()
		b.AppendRange(batchtest.Random(r, columns, 100), 0, 100)
		file.Evict(i)
	}
	if !slices.Equal(batchtest.Lines(file.Batches...), want) {
		t.Error("the rows differ")
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}
