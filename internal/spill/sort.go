package spill

import (
	"cmp"
	"container/heap"
	"iter"
	"slices"

	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
)

const (
	// chunkBytes is about how much of each run a merge has in memory.
	chunkBytes = 256 << 10
	// maxHeld keeps a vector below its limit of 4 GiB, whatever the budget.
	maxHeld = 1 << 30
)

// Sorter orders more rows than fit in memory. Equal rows stay in the order in which they came.
type Sorter struct {
	by     []int
	budget Budget
	held   *batch.Batch
	room   int64 // the bytes that held has been made for
	order  []int32
	runs   []*File
}

// NewSorter returns a sorter by the columns at some positions, as [batch.Compare] orders them. It must be closed.
func NewSorter(columns schema.Schema, by []int, budget Budget) *Sorter {
	return &Sorter{by: by, budget: budget, held: batch.New(columns)}
}

// Add copies in rows.
func (s *Sorter) Add(rows *batch.Batch) error {
	s.held.AppendRange(rows, 0, rows.Len())
	// The steps by which held has grown, each a quarter of the next, take the rest of the budget.
	size, most := int64(s.held.Size()), min(s.budget.Bytes*2/3, maxHeld)
	switch {
	case s.held.Len() == 0:
	case size >= most:
		return s.spill()
	case size >= s.room:
		for s.room = most; s.room/4 > size; {
			s.room /= 4
		}
		grown := NewBatch(s.held, float64(s.room)/float64(size))
		grown.AppendRange(s.held, 0, s.held.Len())
		s.held = grown
	}
	return nil
}

func (s *Sorter) spill() error {
	run, err := Write(s.budget.Dir, s.sortHeld)
	if err == nil {
		s.runs = append(s.runs, run)
		s.held.Reset()
	}
	return err
}

func (s *Sorter) compare(a *batch.Batch, i int, b *batch.Batch, j int) int {
	for _, column := range s.by {
		if order := batch.Compare(a.Columns[column], i, b.Columns[column], j); order != 0 {
			return order
		}
	}
	return 0
}

func (s *Sorter) sortHeld(yield func(*batch.Batch) bool) {
	s.order = slices.Grow(s.order[:0], s.held.Len())[:s.held.Len()]
	order, chunk := s.order, batch.New(s.held.Schema)
	for i := range order {
		order[i] = int32(i)
	}
	slices.SortFunc(order, func(i, j int32) int { return cmp.Or(s.compare(s.held, int(i), s.held, int(j)), int(i-j)) })
	for rows := range slices.Chunk(order, 1+len(order)/(1+s.held.Size()/chunkBytes)) {
		chunk.Reset()
		if chunk.AppendRows(s.held, rows); !yield(chunk) {
			return
		}
	}
}

// Sorted yields all rows in order, once. Each batch is valid until the next.
func (s *Sorter) Sorted() iter.Seq2[*batch.Batch, error] {
	return func(yield func(*batch.Batch, error) bool) {
		sorted := s.merge
		if len(s.runs) == 0 {
			sorted = s.sortHeld
		} else if s.held.Len() > 0 {
			if err := s.spill(); err != nil {
				yield(nil, err)
				return
			}
		}
		sorted(func(rows *batch.Batch) bool { return yield(rows, nil) })
	}
}

// head is the next row of a run.
type head struct{ run, chunk, row int }

type heads struct {
	*Sorter
	all []head
}

func (h *heads) rows(at head) *batch.Batch { return h.runs[at.run].Batches[at.chunk] }

func (h *heads) Len() int      { return len(h.all) }
func (h *heads) Swap(i, j int) { h.all[i], h.all[j] = h.all[j], h.all[i] }
func (h *heads) Push(x any)    { h.all = append(h.all, x.(head)) }
func (h *heads) Pop() any      { h.all = h.all[:len(h.all)-1]; return nil }

func (h *heads) Less(i, j int) bool {
	a, b := h.all[i], h.all[j]
	return cmp.Or(h.compare(h.rows(a), a.row, h.rows(b), b.row), a.run-b.run) < 0
}

func (s *Sorter) merge(yield func(*batch.Batch) bool) {
	s.held = batch.New(s.held.Schema)
	h, out, size := &heads{Sorter: s}, s.held, s.runs[0].Batches[0].Len()
	for run := range s.runs {
		heap.Push(h, head{run: run})
	}
	for h.Len() > 0 {
		next := &h.all[0]
		out.AppendRange(h.rows(*next), next.row, next.row+1)
		if next.row++; next.row == h.rows(*next).Len() {
			s.runs[next.run].Evict(next.chunk)
			next.chunk, next.row = next.chunk+1, 0
		}
		if next.chunk == len(s.runs[next.run].Batches) {
			heap.Pop(h)
		} else {
			heap.Fix(h, 0)
		}
		if out.Len() == size || h.Len() == 0 {
			if !yield(out) {
				return
			}
			out.Reset()
		}
	}
}

// Close deletes the temporary files.
func (s *Sorter) Close() {
	for _, run := range s.runs {
		run.Close()
	}
}
