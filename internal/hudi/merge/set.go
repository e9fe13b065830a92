package merge

import (
	"github.com/skep-lake/skep/catalog/batch"
	"github.com/skep-lake/skep/catalog/schema"
	"github.com/skep-lake/skep/internal/hudi"
	"github.com/skep-lake/skep/internal/hudi/logfile"
)

// Set reduces changes to one outcome a key. It keeps keys and ordering values, not rows.
//
// Call Add for the changes, oldest first; then Survivors for the stored rows, if there are any; then
// Winners for each added batch.
type Set struct {
	// EveryMatch lets a change replace each stored row of its key, as a copy-on-write upsert does.
	// Otherwise it meets only the first, as a log record does. Only plain inserts repeat a key.
	EveryMatch bool

	rule     Rule
	keys     keyIndex
	shard    shard     // other keys are left out, of the changes and of the stored rows
	outcomes []outcome // by the key's number
	sizes    []int     // of the added batches
	winners  [][]int32
	patches  *patches // nil unless some changes hold only part of a row
}

// place is a row of an added batch.
type place struct{ batch, row int32 }

type outcome struct {
	ordering ordering
	place
	met, beaten int32 // stored rows that it met, and those of them that it replaced
	deleted     bool
	tombstone   bool // it comes from a delete block
}

// NewSet returns a set with no changes.
func NewSet(rule Rule) *Set { return &Set{rule: rule} }

// Len returns the number of keys that the changes touch.
func (s *Set) Len() int { return len(s.outcomes) }

// Add adds changes that are later than all so far. The rows need the ordering fields. A row is a
// delete if deleted, which may be nil, says so, or if [Rule.Deleted] does.
func (s *Set) Add(keys *batch.Vector, rows *batch.Batch, deleted []bool) error {
	orderings, err := s.rule.orderingOf(rows)
	if err != nil {
		return err
	}
	marked := s.rule.Deleted(rows)
	for row := range keys.Spans {
		s.offer(keys.Bytes(row), outcome{
			ordering: orderings.at(row), place: place{int32(len(s.sizes)), int32(row)},
			deleted: deleted != nil && deleted[row] || marked != nil && marked[row],
		})
	}
	s.sizes = append(s.sizes, len(keys.Spans))
	return nil
}

// addTombstones adds the entries of a delete block. The columns give the ordering fields' types.
func (s *Set) addTombstones(deletes []logfile.Delete, columns schema.Schema) error {
	orderings, err := s.rule.orderingOf(batch.New(columns))
	if err != nil {
		return err
	}
	for _, d := range deletes {
		s.offer([]byte(d.Key), outcome{ordering: orderings.ofDelete(d.Ordering), deleted: true, tombstone: true})
	}
	return nil
}

func (s *Set) offer(key []byte, later outcome) {
	if !s.shard.has(key) {
		return
	}
	number := s.keys.add(key)
	if number == len(s.outcomes) {
		s.outcomes = append(s.outcomes, later)
		s.patches.start(number, later)
		return
	}
	earlier := &s.outcomes[number]
	if earlier.tombstone && !earlier.ordering.isSet && later.tombstone {
		return // its ordering value could only bring the stored row back
	}
	wins := s.goesByArrival(later) || earlier.tombstone && s.rule.BlindTombstones || !earlier.ordering.exceeds(later.ordering)
	s.patches.combine(number, *earlier, later, wins)
	if wins {
		*earlier = later
	}
}

// goesByArrival reports whether a change has no ordering value to lose by.
func (s *Set) goesByArrival(o outcome) bool {
	return !o.ordering.isSet && (o.deleted || s.patches.isPartial(o))
}

// Survivors returns the stored rows that no change replaces or deletes. The rows need the ordering
// fields if [Rule.ComparesStored].
func (s *Set) Survivors(keys *batch.Vector, stored *batch.Batch) ([]int32, error) {
	return s.appendSurvivors(make([]int32, 0, len(keys.Spans)), keys, stored)
}

func (s *Set) appendSurvivors(survivors []int32, keys *batch.Vector, stored *batch.Batch) ([]int32, error) {
	orderings, err := s.storedOrderings(stored)
	if err != nil {
		return nil, err
	}
	s.keys.findAll(keys, func(row, number int) {
		if number < 0 || !s.replaces(number, orderings.at(row)) {
			survivors = append(survivors, int32(row))
		} else {
			s.patches.underlay(number, stored, row)
		}
	})
	return s.shard.keep(survivors, keys), nil
}

// Change is a row of an added batch.
type Change struct {
	Batch, Row int32
	Deletes    bool
}

// Replaced takes the place of Survivors for a caller that needs the other rows, and what becomes of each.
func (s *Set) Replaced(keys *batch.Vector, stored *batch.Batch, found func(row int, by Change)) error {
	orderings, err := s.storedOrderings(stored)
	if err != nil {
		return err
	}
	s.keys.findAll(keys, func(row, number int) {
		if number >= 0 && s.replaces(number, orderings.at(row)) {
			o := &s.outcomes[number]
			found(row, Change{o.batch, o.row, o.deleted})
		}
	})
	return nil
}

func (s *Set) storedOrderings(stored *batch.Batch) (none orderingColumns, _ error) {
	if !s.rule.ComparesStored() {
		return none, nil
	}
	return s.rule.orderingOf(stored)
}

func (s *Set) replaces(number int, stored ordering) bool {
	o := &s.outcomes[number]
	if o.met++; o.met > 1 && !s.EveryMatch {
		return false
	}
	blind := o.tombstone && s.rule.BlindTombstones || o.deleted && s.rule.BlindDeletes || s.goesByArrival(*o)
	if !blind && stored.exceeds(o.ordering) {
		return false
	}
	o.beaten++
	return true
}

// copies returns how many rows an outcome adds: one for each that it replaced, or one if its key is new.
func (o outcome) copies() int32 {
	switch {
	case o.deleted:
		return 0
	case o.met == 0:
		return 1
	}
	return o.beaten
}

// Winners returns, in order, the rows of the nth added batch that are in the result. After its first
// call the set takes no more changes or stored rows.
func (s *Set) Winners(n int) []int32 {
	if s.winners == nil {
		copies := make([][]int32, len(s.sizes))
		for i, size := range s.sizes {
			copies[i] = make([]int32, size)
		}
		for _, o := range s.outcomes {
			if !o.deleted {
				copies[o.batch][o.row] = o.copies()
			}
		}
		s.winners = make([][]int32, len(s.sizes))
		for i, counts := range copies {
			for row, count := range counts {
				for range count {
					s.winners[i] = append(s.winners[i], int32(row))
				}
			}
		}
	}
	return s.winners[n]
}

// Counts says what the changes did to the stored rows that have passed.
func (s *Set) Counts() (inserted, updated, deleted int64) {
	for _, o := range s.outcomes {
		switch {
		case o.deleted:
			deleted += int64(o.beaten)
		case o.met == 0:
			inserted++
		default:
			updated += int64(o.beaten)
		}
	}
	return inserted, updated, deleted
}

// Deleted marks the rows that their own columns call deletes, or returns nil if no column can.
func (r Rule) Deleted(rows *batch.Batch) []bool {
	var marks []bool
	mark := func(v *batch.Vector, isDelete func(row int) bool) {
		if marks == nil {
			marks = make([]bool, rows.Len())
		}
		for row := range marks {
			marks[row] = marks[row] || !v.IsNull(row) && isDelete(row)
		}
	}
	if v := rows.Column(hudi.ColIsDeleted); v != nil && v.Type.Kind == schema.Boolean {
		mark(v, func(row int) bool { return v.Bools[row] })
	}
	if v := rows.Column(hudi.ColOperation); v != nil && v.Type.Kind == schema.String {
		mark(v, func(row int) bool { return KindOf(v.Bytes(row)).Retracts() })
	}
	if v := rows.Column(r.DeleteField); v != nil && r.DeleteMarker != "" {
		var text []byte
		mark(v, func(row int) bool { text = v.AppendText(text[:0], row); return string(text) == r.DeleteMarker })
	}
	return marks
}

// KindOf reads a value of the operation column.
func KindOf(operation []byte) batch.RowKind {
	switch string(operation) {
	case "-U":
		return batch.UpdateBefore
	case "U":
		return batch.UpdateAfter
	case "D":
		return batch.Delete
	}
	return batch.Insert
}
