// Package hashtable maps 64-bit hashes to 64-bit values, any number to each. It holds no pointers,
// and spills past a memory budget.
package hashtable

import (
	"iter"
	"math/bits"

	"github.com/skep-lake/skep/internal/spill"
)

const minSlots = 64

// Table is open addressing with linear probing. A slot is two words, hash and value, and is free while
// its value is 0. A hash's place grows with the hash, so a bigger table is filled from front to back.
type Table struct {
	budget spill.Budget
	block  spill.Block
	slots  int
	used   int
}

// New returns an empty table, which must be freed.
func New(budget spill.Budget) *Table { return &Table{budget: budget} }

// Reserve makes room for n more values.
func (t *Table) Reserve(n int) error {
	if 4*(t.used+n) < 3*t.slots {
		return nil
	}
	old, slots := t.block, max(minSlots, 5*t.used/2, 3*(t.used+n)/2+2)
	block, err := spill.NewBlock(2*slots, t.budget)
	if err != nil {
		return err
	}
	t.block, t.slots, t.used = block, slots, 0
	for i := 0; i < len(old.Words); i += 2 {
		if hash, value := old.Words[i], old.Words[i+1]; value != 0 {
			t.Add(hash, value)
		}
	}
	old.Free()
	return nil
}

// Add gives a hash one more value, which is not 0. Room must have been reserved.
func (t *Table) Add(hash, value uint64) {
	probe := t.Probe(hash)
	for probe.Next() != 0 {
		continue
	}
	probe.Set(value)
}

// Probes yields a probe for each hash, in order. It is several times faster than Probe on a large table.
func (t *Table) Probes(hashes []uint64) iter.Seq2[int, *Probe] {
	const ahead = 64
	return func(yield func(int, *Probe) bool) {
		var probe Probe
		for i, hash := range hashes {
			if i%ahead == 0 && t.slots > 0 {
				t.fetch(hashes[i:min(i+ahead, len(hashes))])
			}
			if probe = t.Probe(hash); !yield(i, &probe) {
				return
			}
		}
	}
}

// fetch reads the slots of some hashes, so that the processor waits for all of them at once. The
// result only keeps the compiler from dropping the reads.
//
//go:noinline
func (t *Table) fetch(hashes []uint64) (sum uint64) {
	for _, hash := range hashes {
		sum += t.block.Words[t.home(hash)]
	}
	return sum
}

func (t *Table) home(hash uint64) int {
	slot, _ := bits.Mul64(hash, uint64(t.slots))
	return 2 * int(slot)
}

// Free empties the table and gives its memory back.
func (t *Table) Free() {
	t.block.Free()
	t.slots, t.used = 0, 0
}

// Probe walks the values of one hash.
type Probe struct {
	table *Table
	hash  uint64
	at    int
}

// Probe starts before the first value of a hash.
func (t *Table) Probe(hash uint64) Probe { return Probe{t, hash, t.home(hash) - 2} }

// Next returns the next value, or 0 after the last.
func (p *Probe) Next() uint64 {
	words := p.table.block.Words
	for len(words) > 0 {
		if p.at += 2; p.at == len(words) {
			p.at = 0
		}
		if value := words[p.at+1]; value == 0 || words[p.at] == p.hash {
			return value
		}
	}
	return 0
}

// Set replaces the value that Next returned or, if that was 0, adds one, for which room must have been reserved.
func (p *Probe) Set(value uint64) {
	words := p.table.block.Words
	if words[p.at+1] == 0 {
		p.table.used++
	}
	words[p.at], words[p.at+1] = p.hash, value
}
