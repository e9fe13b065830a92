package hashtable_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/skep-lake/skep/internal/hashtable"
	"github.com/skep-lake/skep/internal/spill"
)

func TestAgreesWithAMap(t *testing.T) {
	for _, bytes := range []int64{1 << 30, 4096} {
		table, model := hashtable.New(spill.Budget{Bytes: bytes, Dir: t.TempDir()}), map[uint64][]uint64{}
		defer table.Free()
		r := rand.New(rand.NewPCG(1, 2))
		for value := uint64(1); value < 100_000; value++ {
			hash := r.Uint64N(60_000) * 0x9e3779b97f4a7c15
			if err := table.Reserve(1); err != nil {
				t.Fatal(err)
			}
			table.Add(hash, value)
			model[hash] = append(model[hash], value)
		}
		for i := range uint64(61_000) {
			hash := i * 0x9e3779b97f4a7c15
			var got []uint64
			probe := table.Probe(hash)
			for value := probe.Next(); value != 0; value = probe.Next() {
				got = append(got, value)
			}
			if slices.Sort(got); !slices.Equal(got, model[hash]) {
				t.Fatalf("budget %d, hash %x: got %v, want %v", bytes, hash, got, model[hash])
			}
		}
	}
}
